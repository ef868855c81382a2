"""Predict, score, store."""
