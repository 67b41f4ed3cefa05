"""`eyewall storms NAME`, which searches the IBTrACS archive."""

from tests.support.command import run_cli


def test_archive_is_fetched_once(replica, monkeypatch):
    replica.files["/ibtracs/netcdf/IBTrACS.since1980.v04r01.nc"] = (
        b"SID,NAME,ISO_TIME,LAT,LON,USA_WIND,USA_ATCF_ID\n"
        b"2005236N23285,KATRINA,2005-08-29 00:00:00,27,-89,140,AL122005\n"
    )
    assert "Katrina" in run_cli("storms", "Katrina 2005").out
    monkeypatch.setenv("EYEWALL_OFFLINE", "1")
    assert "Katrina" in run_cli("storms", "AL122005").out
    assert len(replica.requests) == 1


def test_offline_search_reports_cause():
    result = run_cli("storms", "Katrina 2005")
    assert result.code == 1
    assert "cannot be fetched while Eyewall is offline" in result.err
