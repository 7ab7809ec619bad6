"""Fixtures for the tests of the dataset readers."""

import logging

import pytest

from tests.helpers.dataset_formats import FORMAT_SPLITS, FORMAT_WRITERS


@pytest.fixture(autouse=True)
def cache_directory(tmp_path_factory, monkeypatch):
    """An empty cache for each test. It is outside `tmp_path`, where it would look like a class."""
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("GCART_CACHE_DIR", str(directory))
    return directory


@pytest.fixture
def write_dataset(tmp_path):
    """Return a function that writes splits in one of `FORMAT_WRITERS`, and returns the source."""

    def write(format_name, splits=FORMAT_SPLITS):
        return FORMAT_WRITERS[format_name](tmp_path / "my data [é]", splits)

    return write


@pytest.fixture
def caplog(caplog, monkeypatch):
    """An earlier command-line test may have disabled the propagation that `caplog` needs."""
    monkeypatch.setattr(logging.getLogger("gcart_jax"), "propagate", True)
    caplog.set_level(logging.INFO, "gcart_jax")
    return caplog
