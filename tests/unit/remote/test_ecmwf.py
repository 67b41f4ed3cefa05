"""ECMWF's path layouts."""

import pytest

from engine.core.units import to_utc
from engine.remote.ecmwf import AifsService, IfsService


@pytest.mark.parametrize(
    ("service", "cycle", "stem"),
    [
        (AifsService(), "2024-08-25T06", "20240825/06z/aifs/0p25/oper/20240825060000-12h-oper-fc"),
        (
            AifsService(),
            "2025-02-24T12",
            "20250224/12z/aifs-single/0p25/experimental/oper/20250224120000-12h-oper-fc",
        ),
        (
            AifsService(),
            "2025-02-25T06",
            "20250225/06z/aifs-single/0p25/oper/20250225060000-12h-oper-fc",
        ),
        (IfsService(), "2023-09-01T00", "20230901/00z/0p4-beta/oper/20230901000000-12h-oper-fc"),
        (IfsService(), "2024-02-10T00", "20240210/00z/0p25/oper/20240210000000-12h-oper-fc"),
        (IfsService(), "2026-05-11T18", "20260511/18z/ifs/0p25/scda/20260511180000-12h-scda-fc"),
        (IfsService(), "2026-05-12T06", "20260512/06z/ifs/0p25/oper/20260512060000-12h-oper-fc"),
    ],
)
def test_step_paths_follow_layout_of_each_era(service, cycle, stem):
    assert service.get_step_paths(to_utc(cycle), 12) == [(f"{stem}.grib2", f"{stem}.index")]
