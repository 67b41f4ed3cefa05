"""Contour levels and colours of the hazards, which maps and GIS exports share."""

PROBABILITY_LEVELS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
# One for each of `PROBABILITY_LEVELS`, on a light background.
PROBABILITY_COLOURS = ("#e2ddf4", "#cfc6ee", "#b9ace5", "#a292da", "#8b76cc", "#735aba", "#5b3fa3")
RADII_COLOURS = ("#c9a400", "#e8710a", "#d0213b")  # 34, 50 and 64 kt
CONE_COLOUR = "#0b62a4"
