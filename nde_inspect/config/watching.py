"""The settings for growth rates, the forecast and alarms."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nde_inspect.config.values import Count, Location, Number, Positive, Section


def _as_arguments(value: object) -> object:
    if isinstance(value, str):
        raise ValueError(
            "no shell runs this command, so give the program and its arguments as a list, "
            'such as ["mail", "-s", "Rig alarm", "me@example.org"]'
        )
    return value


Command = Annotated[tuple[str, ...], BeforeValidator(_as_arguments), Field(min_length=1)]
LengthUnit = Literal["mm", "um", "cm", "m", "in"]


class Alarms(Section):
    """A threshold set to null switches its alarm off."""

    area_cm2: Positive | None = None
    rate_cm2_per_kcycle: Positive | None = None
    rejected_in_a_row: Annotated[Count, Field(ge=1)] | None = 3
    no_scan_hours: Positive | None = 24
    min_free_mb: Positive | None = 500
    hold_at_limit: bool = False  # the handshake withholds "done" at the area limit
    command: Command | None = None
    command_timeout_s: Positive = 30
    heartbeat_command: Command | None = None
    heartbeat_interval_s: Positive = 300


class Loads(Section):
    """Peak load and opening, for G. A wrong guess would give a plausible wrong G, so nothing has a default."""

    table: Location | None = None  # without one, the daemon takes the columns from the frame's export
    cycle_column: str | None = None  # of the table
    load_column: str
    load_unit: Literal["N", "kN", "lbf"]
    load_zero: Number  # what the column reads with the coupon closed and unloaded, in its own unit
    opening_column: str
    opening_unit: LengthUnit
    opening_zero: Number
    load_line_to_insert_end_mm: Positive

    @model_validator(mode="after")
    def _table_names_its_cycles(self) -> Self:
        if (self.table is None) != (self.cycle_column is None):
            raise ValueError("table and cycle_column go together: give both, or neither")
        return self


class Microscope(Section):
    """Lengths read by eye, to plot beside the scans'."""

    table: Location
    cycle_column: str
    length_column: str
    length_unit: LengthUnit
    length_zero: Number  # what the column reads with the front at the insert's end


class Growth(Section):
    loads: Loads | None = None
    paris_cycles: tuple[Count, Count] | None = None  # the first and last cycle of the Paris fit
    microscope: Microscope | None = None

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.paris_cycles and self.paris_cycles[0] >= self.paris_cycles[1]:
            raise ValueError("paris_cycles is [first, last], and the first must be the lower")
        return self
