"""Utilities with no meteorology in them: devices, files, hashing, threads and processes."""
