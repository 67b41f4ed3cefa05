import pytest

from engine.exceptions import EyewallError
from engine.formats.sites import read_sites
from tests.support.storms import write_file


@pytest.mark.parametrize(
    "text",
    [
        "name,lat,lon\nPier,26.5,-82.25\nNaples,,\n",
        "Ours\r\n\r\nSite;Latitude;Longitude;Note\r\nPier;26,5;-82,25;x\r\n;;;\r\nNaples;;;\r\n",
        "name\tlat\tlon\nPier\t26.5N\t82.25W\nNaples\n",
    ],
)
def test_read_sites_accepts_spreadsheet_dialects(tmp_path, text):
    pier, naples = read_sites(write_file(tmp_path, "sites.csv", text))
    assert pier.place[:4] == ("Pier", 26.5, -82.25, "America/New_York")
    assert naples.place == "Naples"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,lat,lon\nPier,96.5,-82\n", "line 2: its lat cannot be read"),
        ("name,lat,lon\nPier,26.5,\n", "line 2: it has only half a position"),
        ("name,lat\nPier,26.5\n", "but not both"),
        ("Pier,26.5,-82\n", "headings name, lat and lon"),
    ],
)
def test_read_sites_rejects_invalid_row(tmp_path, text, message):
    with pytest.raises(EyewallError, match=message):
        read_sites(write_file(tmp_path, "sites.csv", text))
