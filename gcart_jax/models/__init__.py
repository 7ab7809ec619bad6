"""Backbones, their layers, and the classifier that joins a front-end to one."""
