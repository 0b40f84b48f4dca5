"""The settings that decide a scan's area."""

from typing import Literal

from nde_inspect.config.values import Count, Location, Number, Positive, Section


class Specimen(Section):
    name: str = "coupon-7"
    pzt_gap_mm: Positive | None = None
    width_mm: Positive | None = None
    insert_end_mm: Number | None = None
    damage: Literal["front", "patches"] = "front"
    healthy_scan: Location | None = None
    appears: Literal["darker", "brighter"] = "darker"


class Calibration(Section):
    mm_per_px: Positive | None = None


class Segmentation(Section):
    method: str = "vmoga"
    seed: Count = 0


class Manual(Section):
    """The operator's help, in the scan's pixels as the overlay's axes show them."""

    crop: tuple[Number, Number, Number, Number] | None = None  # left, top, right, bottom
    ignore: tuple[tuple[Number, Number, Number, Number], ...] = ()
    cracked_end: Literal["left", "right", "top", "bottom"] | None = None
    pzt_edges_px: tuple[Number, Number] | None = None  # along the coupon
    coupon_edges_px: tuple[Number, Number] | tuple[Number, Number, Number, Number] | None = None
    front_px: Number | None = None
