"""Forecasts derived from other forecasts: early aids, the consensus and the Eyewall blend."""
