"""The Storms page."""


def test_name_filter_matches_part_of_a_name(start_dashboard, run_data):
    page = start_dashboard(run_data)("/storms?name=gulf")
    assert "1 storm, " in page.text
    assert "Gulfie" in page.get_figure_text("world")


def test_first_archive_search_downloads_the_names_once(replica, start_dashboard):
    replica.files["/ibtracs/netcdf/IBTrACS.since1980.v04r01.nc"] = (
        b"SID,NAME,ISO_TIME,LAT,LON,USA_WIND\n"
        b"2005236N23285,KATRINA,2005-08-29 00:00:00,27,-89,140\n"
    )
    open_page = start_dashboard()
    assert "Katrina" in open_page("/storms?name=Katrina+2005").get_figure_text("world")
    assert open_page("/?storm=Katrina&cycle=2005-08-29T00").get_tile("Now").value == "140 kt"
    assert len(replica.requests) == 1
