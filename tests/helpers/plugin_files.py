"""Builders of plug-in files. Each template registers its component under the name "edited"."""

from gcart_jax.config.backbones import BACKBONES
from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.plugins import load_plugin
from gcart_jax.config.registry import MODELS, SUITES

CURVE_PLUGIN = """
from dataclasses import dataclass
import gcart_jax

class Curve(gcart_jax.GlobalCurve):
    def tone(self, fitted, values):
        return {}

@gcart_jax.register_frontend
@dataclass(frozen=True)
class Config(gcart_jax.FrontendConfig):
    kind = "edited"

    def build(self):
        return Curve()
"""
SUITE_PLUGIN = """
import gcart_jax
gcart_jax.register_suite("edited", {{"dim": (lambda key, images, scale: images * {}, [1.0])}})
"""
MODEL_PLUGIN = "import gcart_jax\ngcart_jax.register_model('edited', lambda images: {})"


def write_and_load_plugin(path, source):
    path.write_text(source)
    load_plugin(path)
    return path


def unregister_plugins(*names):
    for registry in (FRONTENDS, BACKBONES, SUITES, MODELS):
        for name in names:
            registry.pop(name, None)
