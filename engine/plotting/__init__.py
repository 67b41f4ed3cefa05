"""Maps and charts, built by pure functions.

A map is described as a `Scene`, which the plotly and matplotlib backends both render.
"""
