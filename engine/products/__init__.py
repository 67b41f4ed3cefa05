"""Products derived from a forecast for readers: text and tables."""
