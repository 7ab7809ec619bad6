"""The precedence between paths and built-in names."""

from pathlib import Path

import pytest

from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.methods import list_built_in_weights
from gcart_jax.errors import ModelError
from gcart_jax.runs.resolve import SourceKind, resolve_classifier, resolve_frontend


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_directory(name, *files):
    Path(name).mkdir()
    for file in files:
        Path(name, file).touch()


def test_built_in_weights_override_a_run_of_that_name():
    create_directory("gcart_photo", "run.json")
    assert resolve_frontend("gcart_photo") == (
        SourceKind.FILE,
        list_built_in_weights()["gcart_photo"],
    )
    assert resolve_frontend("./gcart_photo") == (SourceKind.RUN, Path("gcart_photo"))


@pytest.mark.parametrize(
    ("files", "expected_kind"), [([], SourceKind.METHOD), (["run.json"], SourceKind.RUN)]
)
def test_directory_overrides_a_classical_method_only_if_it_is_a_run(files, expected_kind):
    create_directory("he", *files)
    assert resolve_frontend("he").kind is expected_kind


def test_plain_directory_overrides_a_built_in_run_except_for_a_frontend():
    name, built_in_path = next(iter(list_built_in_runs().items()))
    assert resolve_classifier(name, "config.json") == (SourceKind.RUN, built_in_path)
    create_directory(name)
    assert resolve_classifier(name, "config.json") == (SourceKind.RUN, Path(name))
    assert resolve_frontend(name) == (SourceKind.RUN, built_in_path)


@pytest.mark.parametrize(
    ("name", "expected_kind"),
    [
        ("local", SourceKind.MODEL_DIRECTORY),
        ("local/config.json", SourceKind.FILE),
        ("timm/resnet18.a1_in1k", SourceKind.HUB),
        ("local/absent.onnx", SourceKind.UNKNOWN),
    ],
)
def test_classifier_source_is_identified(name, expected_kind):
    create_directory("local", "config.json")
    assert resolve_classifier(name, "config.json").kind is expected_kind


def test_unknown_frontend_lists_the_built_in_names():
    with pytest.raises(ModelError, match=r"absent .*gcart_photo"):
        resolve_frontend("absent")
