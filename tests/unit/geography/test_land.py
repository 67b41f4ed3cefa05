from engine.geography.land import get_land_fraction, is_land


def test_is_land_accepts_land_points():
    # Florida, Taiwan, Australia, Fiji.
    assert is_land([28.5, 23.7, -20, -17.8], [-81.4, 121, 135, 178]).all()


def test_is_land_rejects_ocean_points():
    assert not is_land([25, 20, 0], [-90, 180, 0]).any()


def test_land_fraction_is_exact_far_from_coasts():
    assert get_land_fraction([-25, 25], [135, -45]).tolist() == [1, 0]
