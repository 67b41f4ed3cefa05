"""Writers for forecasts, hazards and fields. The entry point is the `write` module."""
