"""Persistent user data: saved forecasts and their index, drafts, uploads and alerts."""
