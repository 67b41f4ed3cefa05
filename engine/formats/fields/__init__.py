"""Readers that convert GRIB, NetCDF and Zarr to `Fields`. The entry point is `runs`."""
