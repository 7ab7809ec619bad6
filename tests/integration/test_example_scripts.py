"""The scripts and the notebook in examples/."""

import runpy

import jax
import nbclient
import nbformat
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax.config.frontends import FRONTENDS
from tests.helpers.paths import REPOSITORY_ROOT


def run_example(name):
    return runpy.run_path(str(REPOSITORY_ROOT / "examples" / f"{name}.py"))


def test_guarded_model_example_trains_frontend_and_backbone():
    namespace = run_example("guard_your_model")
    assert namespace["loss"] < 0.1
    assert namespace["variables"]["params"]["frontend"]["hypernetwork"]["output"]["kernel"].any()


def test_nnx_example_trains_frontend_and_head():
    namespace = run_example("nnx_loop")
    assert namespace["loss"] < 0.1
    # This kernel is initialized to zero.
    assert namespace["model"].frontend.hypernetwork["output"]["kernel"][...].any()


def test_equinox_example_trains_frontend_and_head():
    namespace = run_example("equinox_loop")
    assert namespace["loss"] < 0.1
    params = namespace["model"].frontend_variables["params"]
    assert params["hypernetwork"]["output"]["kernel"].any()


def test_orbax_example_restores_the_built_in_variables():
    variables = run_example("orbax_checkpoint")["variables"]
    jax.tree.map(assert_array_equal, variables, gcart_jax.load("gcart").variables)


def test_evaluation_example_improves_with_auto_levels():
    namespace = run_example("evaluate_a_function")
    assert namespace["baseline_result"]["clean"] == namespace["guarded_result"]["clean"] == 100
    assert namespace["guarded_result"]["mean"] > namespace["baseline_result"]["mean"] + 15


def test_new_frontend_example_trains_its_exponent():
    try:
        assert abs(run_example("new_frontend")["exponent"] - 0.8) > 1e-3
    finally:
        FRONTENDS.pop("learned_gamma", None)


def test_notebook_runs_and_plots(tmp_path):
    notebook = nbformat.read(REPOSITORY_ROOT / "examples" / "tour.ipynb", as_version=4)
    # A tenth of the training images runs the same code in far less time.
    (load_cell,) = [cell for cell in notebook.cells if "limit=1280" in cell.source]
    load_cell.source = load_cell.source.replace("limit=1280", "limit=128")
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "haze" in outputs[-1]["data"]["text/plain"]
