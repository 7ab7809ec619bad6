"""Trained classifiers and prediction functions, applied to arrays and files."""
