"""The dashboard, with one script for each page."""
