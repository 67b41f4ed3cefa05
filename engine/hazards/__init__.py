"""Hazards derived from a forecast: the cone, wind probabilities, landfalls and point outlooks."""
