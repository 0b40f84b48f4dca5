import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nde_inspect.clustering._labels import label_nearest, label_refined
from nde_inspect.clustering._pieces import average_pieces, number_pieces, tabulate_pieces

pictures = arrays(
    np.int32,
    array_shapes(min_dims=2, max_dims=2, max_side=14),
    elements=st.integers(-1, 5),
    fill=st.nothing(),
)


def count_pieces(mask):
    return cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[0] - 1


@given(pictures)
def test_the_table_counts_the_pieces_of_every_run_of_levels(levels):
    levels = np.where(levels < 0, -1, levels * 25 + 2)
    table = tabulate_pieces(levels)
    for low in range(2, 128, 25):
        for high in range(low, 128, 25):
            assert table[low, high] == count_pieces((low <= levels) & (levels <= high))


@given(pictures)
def test_pieces_are_numbered_and_averaged(labels):
    pieces = number_pieces(labels)
    assert pieces.max() + 1 == sum(count_pieces(labels == label) for label in np.unique(labels))
    values = np.random.default_rng(0).random((*labels.shape, 2), np.float32)
    for piece, mean in enumerate(average_pieces(pieces, values)):
        assert count_pieces(pieces == piece) == len(np.unique(labels[pieces == piece])) == 1
        np.testing.assert_allclose(mean, values[pieces == piece].mean(axis=0), rtol=1e-5)


@given(
    st.integers(0, 999), st.integers(1, 20), st.integers(1, 20), st.integers(1, 3), st.sampled_from([3, 5])
)
def test_labels_follow_the_plain_and_the_refined_membership(seed, height, width, dims, side):
    random = np.random.default_rng(seed)
    image, centres = random.random((height, width, dims), np.float32), random.random((4, dims), np.float32)
    unread = random.random((height, width)) < 0.1
    image[unread] = np.nan
    squares = ((image[:, :, None] - centres) ** 2).sum(axis=3)
    nearest = np.where(unread, -1, squares.argmin(axis=2))
    crisp = (nearest[..., None] == np.arange(4)).astype(np.float32)
    votes = cv2.boxFilter(crisp, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)
    np.testing.assert_array_equal(label_nearest(image, centres), nearest)
    refined = np.where(unread, -1, (votes / squares).argmax(axis=2))
    np.testing.assert_array_equal(label_refined(image, centres, side), refined)
