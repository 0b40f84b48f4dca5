"""Growth rates, the forecast and alarms."""
