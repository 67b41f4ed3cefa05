"""A minimal Streamlit and plotly app, which is the baseline for launch time."""

import streamlit as st

st.plotly_chart({"data": [{"type": "scatter", "x": [0], "y": [0]}]})
