import pytest

from engine.geography.scales import SCALES, get_category_colour
from engine.plotting.style import get_line_style


@pytest.mark.parametrize("name", SCALES)
def test_category_colours_are_distinct(name):
    categories = SCALES[name].categories
    assert len({get_category_colour(min_kt) for min_kt, _ in categories}) == len(categories)


def test_first_70_line_styles_are_distinct():
    assert len(set(map(get_line_style, range(70)))) == 70
