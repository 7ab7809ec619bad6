"""Decoding and encoding of images and video, with their color spaces and metadata."""
