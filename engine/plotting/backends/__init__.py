"""Renderers that draw scenes and charts with plotly or matplotlib."""
