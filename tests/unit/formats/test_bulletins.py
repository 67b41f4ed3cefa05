"""JTWC warnings, SHIPS text and NHC's outlook."""

import numpy as np
import pytest

from engine.core.units import KNOT_MS, to_utc
from engine.exceptions import EyewallError
from engine.formats.ships import read_ships
from engine.formats.tracks.read import read_tracks
from tests.support import bulletins
from tests.support.storms import CYCLE, make_straight_storm, write_file


def test_read_southern_hemisphere_jtwc_warning(tmp_path):
    cycle = to_utc("2026-11-21")
    storm = make_straight_storm(-12, -164, cycle=cycle, id="SH042027", name="Xena")
    (actual,), (forecast,), _ = read_tracks(
        write_file(tmp_path, "a", bulletins.make_jtwc_warning(storm, cycle))
    )
    assert (actual.title, len(actual.track), actual.track.pressure_hpa[-1]) == (storm.title, 3, 960)
    assert (forecast.model, forecast.lon[-1], forecast.lead_h[-1]) == ("JTWC", -172, 48)
    assert forecast.radii_km[0, 0] / 1.852 == pytest.approx([100, 80, 60, 90])


def test_truncated_jtwc_warning_is_rejected(tmp_path):
    with pytest.raises(EyewallError, match="cut short"):
        read_tracks(
            write_file(
                tmp_path, "a", bulletins.make_jtwc_warning(make_straight_storm(), CYCLE)[:200]
            )
        )


def test_ships_missing_value_becomes_nan(tmp_path):
    environment = read_ships(write_file(tmp_path, "a", bulletins.make_ships_text(CYCLE)))
    assert (environment.cycle, environment.sst_c[-1], environment.humidity_pct[0]) == (
        CYCLE,
        25.5,
        65,
    )
    np.testing.assert_allclose(environment.shear_ms / KNOT_MS, [10, 15, 20, np.nan])
