from io import BytesIO

from engine.views.uploads import add_uploads
from tests.support.grib import encode_messages
from tests.support.stores import open_upload_store
from tests.support.storms import format_best_deck, make_run, make_straight_storm

STORM = make_straight_storm()


def make_file(name, content):
    file = BytesIO(content)
    file.name = name
    return file


def test_wind_file_may_precede_pressure_file():
    messages = encode_messages(make_run(STORM, hours=6))
    pressure = [message for (name, *_), message in messages.items() if name == "msl"]
    winds = [message for (name, *_), message in messages.items() if name != "msl"]
    files = [make_file("wind.grib2", b"".join(winds)), make_file("msl.grib2", b"".join(pressure))]
    assert add_uploads(open_upload_store(), files[:1])[0].error
    assert [result.error for result in add_uploads(open_upload_store(), files)] == ["", ""]


def test_rejected_file_does_not_stop_batch():
    files = [
        make_file("bad.txt", b"nonsense"),
        make_file("b.dat", format_best_deck(STORM).encode()),
    ]
    rejected, added = add_uploads(open_upload_store(), files)
    assert (rejected.filename, rejected.report) == ("bad.txt", None)
    assert rejected.error
    assert added.report is not None
