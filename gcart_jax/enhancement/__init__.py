"""The photo and video enhancer."""
