import jax
import jax.numpy as jnp
import pytest
from flax import nnx

import gcart_jax
from gcart_jax.config.loading import load_config
from gcart_jax.errors import ConfigError
from gcart_jax.models.classifier import Guarded, build_classifier

IMAGES = jax.ShapeDtypeStruct((1, 32, 32, 3), jnp.uint8)


def count_parameters(params):
    return sum(leaf.size for leaf in jax.tree.leaves(params))


@pytest.mark.parametrize(("name", "expected"), [("baseline", 11_173_962), ("gcart", 11_174_605)])
def test_paper_classifier_parameter_count(name, expected):
    classifier = build_classifier(load_config([name]), 10)
    shapes = jax.eval_shape(classifier.init, jax.random.key(0), IMAGES)
    assert count_parameters(shapes["params"]) == expected


def test_guarded_rejects_an_nnx_module():
    with pytest.raises(ConfigError, match=r"would not train.*flax\.nnx\.bridge\.to_linen"):
        Guarded(gcart_jax.frontend("he"), nnx.Linear(3, 2, rngs=nnx.Rngs(0)))


def test_guarded_owns_the_parameters_of_a_bridged_nnx_module():
    guarded = Guarded(gcart_jax.frontend("he"), nnx.bridge.to_linen(nnx.Linear, 3, 2))
    shapes = jax.eval_shape(guarded.init, jax.random.key(0), IMAGES)
    assert count_parameters(shapes["params"]["backbone"]) == 8


def test_guarded_rejects_a_subclass_of_an_equinox_module():
    base = type("Module", (), {"__module__": "equinox._module"})  # Equinox is not a dependency.
    backbone = type("Classifier", (base,), {"__call__": abs})()
    with pytest.raises(ConfigError, match=r"equinox\.partition"):
        Guarded(gcart_jax.frontend("he"), backbone)


def test_guarded_rejects_a_frontend_name():
    with pytest.raises(ConfigError, match=r"gcart_jax\.frontend.*'gcart'"):
        jax.eval_shape(Guarded("gcart", jnp.mean).apply, {}, IMAGES)
