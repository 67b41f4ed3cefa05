"""The readers on real files."""

import json

import numpy as np
import pytest

import engine
from engine.core.fields import PlaneKey
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.files import list_files
from engine.formats.tracks.read import read_track_file
from engine.remote.ecmwf import AifsService
from engine.remote.noaa import GfsService
from tests.support.storms import compute_track_error_km

IFS_CYCLES = (
    *("2022092500", "2022092600", "2022092700", "2022092800", "2023082700", "2023082900"),
    *("2023090100", "2023090200", "2023090300", "2023090400", "2023090500", "2023090700"),
    *("2023090900", "2023091200", "2023091800", "2024030700", "2025011518"),
)
FIELD_PATHS = (
    "fields/era5/sequences",
    "fields/era5/snapshots",
    "fields/formats/aifs",
    "fields/formats/era5-grib1-members",
    "fields/formats/era5-hagibis",
    "fields/formats/era5-new-cds",
    "fields/formats/era5-old-cds",
    "fields/formats/gfs-2p5-jova",
    "fields/formats/gfs-global-wind",
    "fields/formats/gfs-nomads-subset",
    "fields/formats/ifs-grib1-levels",
    *(f"fields/ifs/{cycle}" for cycle in IFS_CYCLES),
)
TRACK_PATHS = (
    "guidance/ecmwf-bufr-cases",
    "guidance/ecmwf-bufr-yasa",
    "guidance/ecmwf-ens-2023",
    "guidance/ensembles",
    "guidance/formats",
    "guidance/nhc-archive",
    "guidance/nhc-official",
    "guidance/weatherlab-means",
    "guidance/wp-2026",
    "services/CurrentStorms-beryl.json",
    "services/CurrentStorms-busy.json",
    "services/bal022024-as-of-2024070312.dat",
    "tracks/cma",
    "tracks/hurdat2",
    "tracks/ibtracs",
    "tracks/jtwc",
    "tracks/nhc-working-2025",
    "tracks/operational-fixes",
    "tracks/tcvitals",
    "tracks/user-edited",
)


@pytest.mark.parametrize("relative_path", FIELD_PATHS)
def test_field_file_loads_unless_pressure_is_missing(reference_path, relative_path):
    for file in list_files(reference_path(relative_path)):
        try:
            for run in engine.read_runs(file):
                pressure_pa = run.read_plane(PlaneKey("msl", run.times[-1], run.members[0]))
                assert 95_000 < pressure_pa.mean() < 103_000, file
        except EyewallError as error:
            assert "no sea-level pressure field" in str(error)


@pytest.mark.parametrize("relative_path", TRACK_PATHS)
def test_track_file_loads_completely_unless_empty(reference_path, relative_path):
    path = reference_path(relative_path)
    for file in list_files(path) if path.is_dir() else [path]:
        try:
            contents = read_track_file(file)
        except UnknownFormatError as error:
            assert str(error).endswith("is empty.")
        else:
            assert contents.storms or contents.guidance, file
            assert not contents.skipped, file


def test_user_edited_table_matches_ibtracs(reference_path):
    actual, expected = (
        engine.find_storm(engine.read_storms(reference_path(path)), "Ian")
        for path in ("tracks/user-edited", "tracks/ibtracs")
    )
    assert actual.basin == "NA"
    assert actual.track.time.tolist() == expected.track.time.tolist()
    assert compute_track_error_km(actual.track, expected).max() < 15


def test_fnv3_atcf_matches_csv(reference_path):
    directory = reference_path("guidance/ensembles")
    atcf, csv = (
        {
            (track.storm, track.member): track
            for track in engine.read_guidance(next(directory.glob(pattern)))
        }
        for pattern in ("FNV3*txt", "FNV3*csv")
    )
    assert atcf.keys() == csv.keys()
    assert atcf["AL082025", 7].lat == pytest.approx(csv["AL082025", 7].lat, abs=0.11)


def test_bufr_ensemble_contains_every_member(reference_path):
    tracks = engine.read_guidance(reference_path("guidance/ensembles/20230907.bufr"))
    lee = [track for track in tracks if track.storm == "AL132023"]
    assert [sum(track.model == model for track in lee) for model in ("IFS", "IFS ENS")] == [1, 51]
    assert abs(np.array([track.lat[0] for track in lee]) - 15.2).max() < 1


def test_bufr_radii_are_read(reference_path):
    (file,) = reference_path("guidance/ecmwf-bufr-cases").glob("*ECMF*SHANSHAN*")
    actual_km = engine.read_guidance(file)[0].radii_km[0, 0]
    assert actual_km == pytest.approx([214.8, 196.3, 74.1, 146.3])


def test_aifs_index_is_parsed(reference_path):
    text = reference_path("services/indexes/aifs_single_20250301_00z_6h.index").read_text()
    row = next(
        row
        for row in map(json.loads, text.splitlines())
        if (row["param"], row.get("levelist")) == ("z", "500")
    )
    assert AifsService().parse_index(text)["z500"] == (row["_offset"], row["_length"])


def test_gfs_index_is_parsed(reference_path):
    text = reference_path("services/indexes/gfs.t00z.pgrb2.0p25.f000.idx").read_text()
    byte_ranges = GfsService().parse_index(text)
    assert byte_ranges["msl"] == (0, 892922)
    assert {"u10", "v10", "u850", "tcwv"} <= byte_ranges.keys()


def test_gfs_precipitation_accumulates_from_cycle(reference_path):
    (run,) = engine.read_runs(reference_path("fields/formats/gfs-nomads-subset"))
    previous_total, total, increment = (
        run.read_plane(PlaneKey(name, run.times[index]))
        for name, index in (("tp", 1), ("tp", 2), ("tp6", 2))
    )
    assert total == pytest.approx(previous_total + increment, abs=2e-4)
    assert 0.001 < total.max() < 0.5
