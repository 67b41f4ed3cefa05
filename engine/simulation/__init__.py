"""Seeded synthetic runs, for tests, pre-training and the offline demonstration.

They are excluded from skill scores.
"""
