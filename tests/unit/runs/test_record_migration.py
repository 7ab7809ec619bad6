"""Reading the `data` entry that earlier releases stored in run.json."""

import json

import pytest

from gcart_jax.config.loading import load_config
from gcart_jax.runs.record import read_run
from tests.helpers.run_files import write_untrained_run


@pytest.fixture(scope="module")
def legacy_data(tmp_path_factory):
    run = write_untrained_run(tmp_path_factory.mktemp("legacy"), load_config(["gcart"]))
    record = json.loads((run.path / "run.json").read_text())
    for key in ("clips", "subset_rule", "code_digests"):
        del record["data"][key]
    record["data"]["classes"] = [*map(str, range(25)), "couch", "cra", "crocodile"]
    (run.path / "run.json").write_text(json.dumps(record))
    return read_run(run.path).data


def test_missing_entries_get_the_earlier_behavior(legacy_data):
    assert legacy_data.clips
    assert legacy_data.subset_rule == 1


def test_misspelled_cifar100_class_is_corrected(legacy_data):
    assert legacy_data.classes[25:] == ["couch", "crab", "crocodile"]
