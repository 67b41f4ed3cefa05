"""Core data types, units and spherical geometry. This package performs no I/O."""
