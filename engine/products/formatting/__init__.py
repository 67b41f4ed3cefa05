"""Forecasts formatted as sentences and tables, for the dashboard, briefings and commands."""
