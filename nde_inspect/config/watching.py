"""The settings for growth rates, the forecast and alarms."""

from nde_inspect.config.values import Positive, Section


class Alarms(Section):
    area_cm2: Positive | None = None


class Growth(Section):
    pass
