"""Training objectives for enhancers."""
