"""Streamlit widgets and resources that the pages share."""
