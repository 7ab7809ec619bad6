"""Training and test photos for enhancers."""
