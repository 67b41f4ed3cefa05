"""Text measurement for matplotlib, and fallback fonts for scripts such as Chinese."""

import logging
import textwrap
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

log = logging.getLogger("eyewall")
DEFAULT_FAMILY = "DejaVu Sans"


def measure_text_pt(text: str, size_pt: float, bold: bool = False) -> float:
    """Return the width of one line of `text` in the current font family, in points."""
    font = font_manager.FontProperties(size=size_pt, weight="bold" if bold else "normal")
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def wrap_text(text: str, size_pt: float, max_width_pt: float, bold: bool = False) -> list[str]:
    """Split `text` into lines no wider than `max_width_pt`."""
    max_characters = max(
        1, int(len(text) * max_width_pt / max(measure_text_pt(text, size_pt, bold), 1))
    )
    while max_characters > 1 and any(
        measure_text_pt(line, size_pt, bold) > max_width_pt
        for line in textwrap.wrap(text, max_characters)
    ):
        max_characters -= 1 + max_characters // 30
    return textwrap.wrap(text, max_characters)


def select_font_families(text: str) -> list[str]:
    """Return `DEFAULT_FAMILY`, then system fonts that cover the other characters in `text`.

    Log a warning if no installed font has some of them.
    """
    missing = {ord(character) for character in text if not character.isspace()}
    missing -= _read_code_points(str(font_manager.findfont(DEFAULT_FAMILY)))
    families = [DEFAULT_FAMILY]
    for file in sorted(font_manager.findSystemFonts()) if missing else ():
        if missing & _read_code_points(file):
            missing -= _read_code_points(file)
            families.append(_register_font(file))
    if missing:
        log.warning(
            "No font here has the letters %s; install one, such as Noto Sans CJK, or write .html.",
            "".join(map(chr, sorted(missing)[:8])),
        )
    return families


@cache
def _read_code_points(file: str) -> frozenset[int]:
    try:
        font = FT2Font(file)
        return frozenset(font.get_charmap() if font.scalable else ())
    except (OSError, RuntimeError) as error:
        log.debug("Skipping the unreadable font %s: %s", file, error)
        return frozenset()


@cache
def _register_font(file: str) -> str:
    font_manager.fontManager.addfont(file)
    return FT2Font(file).family_name
