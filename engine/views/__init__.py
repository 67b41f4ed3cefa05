"""What each dashboard page displays, as plain data that needs no Streamlit."""
