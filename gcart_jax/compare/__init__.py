"""Paired comparison of front-ends as preprocessing for a trained model."""
