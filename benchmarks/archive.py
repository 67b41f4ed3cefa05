"""Read the real guidance in the data directory, pairing each forecast with its best track."""

from pathlib import Path

import pandas as pd

from engine.api.train import select_training_pairs
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import HOUR, KNOT_MS, MODEL_WIND_PERIOD
from engine.formats.tracks.aids import MatchedForecast
from engine.formats.tracks.read import read_storms

AIWP_MODELS = {"FOUR_v100_GFS": "FourCastNet", "AURO_v100_IFS": "Aurora"}
OPEN_MODELS = ("IFS ENS", "AIFS ENS", "GEFS", "AIGEFS", "AIGFS")
ENSEMBLES = ("ecmwf-ens-2023", "ecmwf-bufr-yasa", "ecmwf-bufr-cases", "ensembles")
_KEY_COLUMNS = ["storm", "model", "cycle", "member"]
_VALUE_COLUMNS = ["time", "lat", "lon", "wind_ms", "pressure_hpa"]


def _build_tracks(rows: pd.DataFrame, wind_period_min: int = 1) -> list[Track]:
    """Build one track for each group of `_KEY_COLUMNS` in `rows`, from `_VALUE_COLUMNS`."""
    rows = rows.reindex(columns=[*_KEY_COLUMNS, *_VALUE_COLUMNS]).dropna(subset=["lat", "lon"])
    rows = rows.drop_duplicates([*_KEY_COLUMNS, "time"]).sort_values("time")
    return [
        Track(
            **{name: group[name].to_numpy() for name in _VALUE_COLUMNS},
            wind_period_min=wind_period_min,
            storm=str(storm),
            model=model,
            cycle=None if pd.isna(cycle) else pd.Timestamp(cycle).as_unit("s"),
            member=None if pd.isna(member) else int(member),
        )
        for (storm, model, cycle, member), group in rows.groupby(_KEY_COLUMNS, dropna=False)
    ]


def read_agency_forecasts(data: Path) -> list[MatchedForecast]:
    """Read five agencies' position forecasts, renamed so that the blend treats them as models."""
    directory = data / "tables/wp-agencies-2004-2010"
    fixes = pd.read_csv(directory / "fixes.csv.gz", parse_dates=["time_utc"])
    storms = [
        Storm(track.storm, "", track)
        for track in _build_tracks(fixes.assign(time=fixes.time_utc, model=""))
    ]
    rows = pd.read_csv(directory / "forecasts.csv.gz", parse_dates=["listed_at_utc", "valid_utc"])
    rows = rows.assign(model="agency " + rows.agency, cycle=rows.listed_at_utc, time=rows.valid_utc)
    rows = rows[rows.time > rows.cycle].drop(columns=["wind_ms", "pressure_hpa"])
    return select_training_pairs(_build_tracks(rows), storms)


def read_aiwp_tracks(data: Path) -> list[Track]:
    """Read the tracks of FourCastNet, and of Aurora initialized from IFS analyses."""
    rows = pd.read_csv(data / "tables/aiwp-tracks/tracks.csv.gz", parse_dates=["init"])
    rows = rows[rows.model.isin(list(AIWP_MODELS)) & (rows.tau <= 120)]
    rows = rows.assign(storm=rows.ibtracs_sid, model=rows.model.map(AIWP_MODELS), cycle=rows.init)
    rows = rows.assign(time=rows.init + rows.tau * HOUR, pressure_hpa=rows.msl_pa / 100)
    return _build_tracks(rows, wind_period_min=MODEL_WIND_PERIOD)


def read_rafael_tracks(data: Path) -> list[Track]:
    """Read FNV3's ensemble members for Hurricane Rafael."""
    times = ["forecast_time", "valid_time"]
    rows = pd.concat(
        pd.read_csv(path, parse_dates=times) for path in (data / "tables/fnv3-rafael").iterdir()
    )
    names = {
        "track_id": "storm",
        "forecast_time": "cycle",
        "valid_time": "time",
        "ensemble_member": "member",
    }
    rows = rows.rename(
        columns=names | {"latitude": "lat", "longitude": "lon", "pressure": "pressure_hpa"}
    )
    return _build_tracks(rows.assign(model="FNV3 ENS", wind_ms=rows.wind_speed * KNOT_MS))


def read_typhoon_model_tracks(data: Path) -> list[Track]:
    """Read the position forecasts of CMC, NAVGEM and the Met Office."""
    rows = pd.read_csv(data / "tables/wp-models-2022-2024/paired_track_rows_v3.csv.gz")
    cycle, time = (
        pd.to_datetime(rows[name]).dt.tz_convert(None) for name in ("cycle_utc", "valid_time_utc")
    )
    shared = pd.DataFrame({"storm": rows.atcf_id, "cycle": cycle, "time": time})
    parts = (
        shared.assign(model=aid.upper(), lat=rows[f"{aid}_latitude"], lon=rows[f"{aid}_longitude"])
        for aid in ("cmc", "ngx", "ukm")
    )
    return _build_tracks(pd.concat(parts))


def read_guidance_archive(data: Path) -> dict[str, list[MatchedForecast]]:
    """Return the matched forecasts under `data`, by data set name."""
    guidance, storms = data / "guidance", read_storms(data / "tracks", archive=True)
    fixes = read_storms(data / "tracks/operational-fixes")
    fixes_2026 = read_storms(guidance / "wp-2026/fixes")
    return {
        "Weather Lab": select_training_pairs(guidance / "weatherlab-means", fixes),
        "2026": select_training_pairs(
            [guidance / "wp-2026/models", guidance / "wp-2026/agencies"], fixes_2026
        ),
        "NHC": select_training_pairs(guidance / "nhc-official", storms),
        "NHC archive": select_training_pairs(guidance / "nhc-archive", storms),
        "ECMWF": select_training_pairs([guidance / name for name in ENSEMBLES], storms),
        "a-decks": select_training_pairs(guidance / "formats", storms),
        "AIWP": select_training_pairs(read_aiwp_tracks(data), storms),
        "Rafael": select_training_pairs(read_rafael_tracks(data), storms),
        "typhoons": select_training_pairs(read_typhoon_model_tracks(data), storms),
    }
