"""Readers and writers that convert between file formats and the core types."""
