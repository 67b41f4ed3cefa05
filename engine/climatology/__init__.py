"""Archived best tracks, empirical relations, and the CLIPER baseline."""
