"""Labeled image datasets from every supported source."""
