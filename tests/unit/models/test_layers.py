import jax
import jax.numpy as jnp
import pytest

from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.models.layers import get_compute_dtype


@pytest.mark.parametrize(("backend", "expected"), [("cpu", jnp.float32), ("gpu", jnp.bfloat16)])
def test_auto_precision_depends_on_the_backend(monkeypatch, backend, expected):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert get_compute_dtype(ResNetConfig()) == expected
