"""Checks on real runs, guidance and best tracks. They skip without EYEWALL_REFERENCE_DATA."""

import pytest

import engine


@pytest.fixture(scope="module")
def storms(reference_path, module_home):
    return engine.read_storms([reference_path("tracks/hurdat2"), reference_path("tracks/jtwc")])
