"""Polling the live feeds, evaluating alert rules and delivering alerts."""
