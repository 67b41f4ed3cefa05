"""Readers that convert track files to `Storm` and `Track`. The entry point is `read`."""
