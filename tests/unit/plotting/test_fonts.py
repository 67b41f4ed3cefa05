from engine.plotting.fonts import select_font_families


def test_latin_text_uses_default_font():
    assert select_font_families("Ian") == ["DejaVu Sans"]


def test_chinese_text_gets_fallback_font_or_warning(caplog):
    has_fallback = len(select_font_families("山竹")) > 1
    assert has_fallback != ("No font here has the letters 山竹" in caplog.text)
