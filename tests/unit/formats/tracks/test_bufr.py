"""ECMWF's BUFR cyclone tracks."""

import eccodes
import pytest

from engine.formats.tracks.read import read_guidance
from tests.support.bufr import encode_bufr
from tests.support.storms import CYCLE, make_aid, make_straight_storm, write_file

AID = make_aid(make_straight_storm())


def test_unnumbered_storm_keeps_its_label(tmp_path):
    data = encode_bufr("XXX", CYCLE, [AID]) + encode_bufr("09L", CYCLE, [AID])
    tracks = read_guidance(write_file(tmp_path, "tracks.bufr", data))
    assert sorted(track.storm for track in tracks) == ["AL092024", "XXX"]


def test_non_track_message_is_skipped_with_warning(tmp_path, caplog):
    handle = eccodes.codes_bufr_new_from_samples("BUFR4")
    data = eccodes.codes_get_message(handle) + encode_bufr("09L", CYCLE, [AID])
    eccodes.codes_release(handle)
    assert len(read_guidance(write_file(tmp_path, "tracks.bufr", data))) == 1
    assert "message 1: skipped" in caplog.text


@pytest.mark.parametrize(
    ("path", "model"),
    [("ifs_vs_aifs/t.bufr", "IFS"), ("aifs-single/t.bufr", "AIFS"), ("a/aifs-t.bufr", "AIFS")],
)
def test_model_is_inferred_only_from_ecmwf_path_conventions(tmp_path, path, model):
    (tmp_path / path).parent.mkdir()
    write_file(tmp_path, path, encode_bufr("09L", CYCLE, [AID]))
    assert read_guidance(tmp_path)[0].model == model
