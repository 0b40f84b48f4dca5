from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.virtual.backlit import Laminate, photograph
from firmware_bridge.virtual.optics import render, transmission
from firmware_bridge.virtual.scene import Scene, random_scene


def test_area_is_mean_length_times_width():
    assert Scene().area_cm2 == 0
    assert Scene(length_mm=30, skew_mm=4, insert_end_mm=10).area_cm2 == pytest.approx(7.5)
    assert Scene(length_mm=120, insert_end_mm=10).area_cm2 == pytest.approx(22.5)


@pytest.mark.parametrize("seed", range(8))
def test_the_picture_darkens_by_the_true_area(seed):
    bare = {"edge_band_mm": -5, "weave": 0, "mottle": 0, "uneven": 0, "bridging": 0, "glue_mm": -5}
    scene = replace(random_scene(seed), **bare, pen_dots=0, pen_lines=0, wire_mm=0, solder_mm=0)
    y, x = np.mgrid[0 : scene.frame_mm[1] : 0.2, 0 : scene.frame_mm[0] : 0.2]
    change = transmission(scene, x, y) - transmission(replace(scene, length_mm=0), x, y)
    area_cm2 = change.sum() / scene.brightness / (scene.damage_level - 1) * 0.2**2 / 100
    assert area_cm2 == pytest.approx(scene.area_cm2, abs=0.02)


def test_a_scan_is_the_transmission_on_its_grid():
    scene = Scene(length_mm=20, noise=0, tilt_deg=3, step_mm=(0.25, 1))
    scan = render(scene)
    rows, columns = np.indices(scan.shape)
    np.testing.assert_allclose(scan / 65535, transmission(scene, columns / 4, rows).clip(0, 1), atol=1e-4)
    assert transmission(scene, 70, 18).shape == ()
    assert scan[18, 280] / 65535 == pytest.approx(transmission(scene, 70, 18), abs=1e-4)


def test_mounting_turns_the_picture():
    scene = Scene(length_mm=20, noise=0, uneven=0)
    scan = render(scene).astype(int)
    assert np.abs(render(replace(scene, mirrored=True)) - scan[:, ::-1]).max() < 10
    assert np.abs(render(replace(scene, upright=True)) - scan.T).max() < 10


def test_seeds_fix_everything_and_each_take_has_its_own_noise():
    scene = random_scene(3)
    assert np.array_equal(render(scene), render(random_scene(3)))
    assert not np.array_equal(render(scene), render(scene.grown(scene.length_mm)))
    assert scene.remounted(1).area_cm2 == scene.area_cm2
    assert scene.remounted(1).shift_mm != scene.remounted(2).shift_mm


@pytest.mark.parametrize("seed", range(10))
def test_no_part_of_a_front_retreats(seed):
    scene = random_scene(seed)
    across = np.linspace(-0.5, 0.5, 50) * scene.width_mm
    fronts = [scene.grown(length).front_mm(across) for length in np.arange(0, 30, 0.5)]
    assert np.diff(fronts, axis=0).min() > 0


def test_a_backlit_frame_darkens_by_its_true_area():
    laminate = Laminate(size_mm=(30, 20), patches=2, edge_share=0.3, texture=0, noise=0, shift_mm=(2, 1))
    (pixels, area_cm2), (healthy, nothing) = photograph(laminate), photograph(laminate.healthy())
    lost = (1 - pixels / healthy).sum() / (1 - laminate.damage_level)
    assert (area_cm2, nothing) == (pytest.approx(lost * laminate.mm_per_px**2 / 100, rel=0.01), 0)
