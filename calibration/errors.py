"""Why a scan has no gauge."""


class CalibrationError(Exception):
    """The message names the cause and what to do."""
