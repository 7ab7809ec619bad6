"""Learned tone curves for classification in low light, and photo enhancers, in JAX.

Each re-export is imported on first use. `__init__.pyi` declares them for type checkers.
"""

import importlib

_MODULE_BY_NAME = {
    "BackboneConfig": "config.backbones",
    "Dataset": "api",
    "Enhanced": "frontends.base",
    "Frontend": "frontends.base",
    "FrontendConfig": "config.frontends",
    "GcartError": "errors",
    "GlobalCurve": "frontends.base",
    "Guarded": "models.classifier",
    "corrupt": "api",
    "enhance": "api",
    "enhance_files": "api",
    "evaluate": "api",
    "frontend": "api",
    "load": "api",
    "load_dataset": "api",
    "load_enhancer": "api",
    "plot_curve": "api",
    "register_backbone": "config.plugins",
    "register_frontend": "config.plugins",
    "register_model": "config.plugins",
    "register_suite": "config.plugins",
    "setting": "config.settings",
    "simulate_night": "training.night_photos",
    "stream": "api",
    "train": "api",
}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name == "cli":
        importlib.import_module(f"{__name__}.cli.main")
        return importlib.import_module(f"{__name__}.cli")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "cli"})
