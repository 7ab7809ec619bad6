"""Fixtures for the tests of the enhancers' datasets."""

import logging

import pytest


@pytest.fixture
def caplog(caplog, monkeypatch):
    """An earlier command-line test may have disabled the propagation that `caplog` needs."""
    monkeypatch.setattr(logging.getLogger("gcart_jax"), "propagate", True)
    caplog.set_level(logging.INFO, "gcart_jax")
    return caplog
