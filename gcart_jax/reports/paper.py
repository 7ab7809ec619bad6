"""The GC-ART paper's published results, and the conditions for a run to be comparable to them."""

from dataclasses import replace

from gcart_jax.config.methods import load_built_in_methods
from gcart_jax.config.schema import ClassifierConfig, Config, DataConfig
from gcart_jax.runs.run import ClassifierRun

# Clean, brightness, contrast and darken: the mean and s.d. of three seeds, in percent.
TABLE_1 = {
    "baseline": ((92.23, 0.09), (85.77, 0.09), (46.27, 0.89), (85.87, 0.63)),
    "mini_zero_dce": ((92.23, 0.12), (85.69, 0.18), (47.17, 0.47), (87.18, 0.78)),
    "mini_zero_dce_pp": ((92.31, 0.19), (86.15, 0.28), (47.13, 0.71), (88.06, 0.38)),
    "gcart": ((92.12, 0.15), (85.44, 0.18), (48.45, 0.27), (87.24, 0.34)),
}
TABLE_2 = {
    "he": ((89.81, 0.18), (82.00, 0.39), (89.12, 0.22), (89.72, 0.22)),
    "clahe": ((89.99, 0.13), (75.10, 0.97), (58.67, 0.68), (82.94, 0.74)),
    "gamma_1.5": ((92.21, 0.06), (85.66, 0.08), (47.19, 0.50), (88.36, 0.37)),
    "gamma_2.2": ((92.24, 0.13), (85.78, 0.26), (47.68, 0.42), (88.66, 0.47)),
    "gamma_3.0": ((92.35, 0.12), (85.92, 0.08), (48.01, 0.12), (87.88, 0.58)),
}
TABLE_3_FLOPS = {
    "gcart": 269_088,
    "mini_zero_dce": 11_252_736,
    "mini_zero_dce_pp": 1_908_736,
    "he": 19_200,
    "gamma_2.2": 6_144,
}
CIFAR_10_FINGERPRINTS = ("13b74e948f1f4a95", "565edcc983408417")


def find_paper_method(config: Config) -> str | None:
    """Return the name of the paper's method with this front-end and augmentation, if any."""
    for name in TABLE_1 | TABLE_2:
        if load_built_in_methods()[name].get_method_values() == config.get_method_values():
            return name
    return None


def is_cifar_10(config: DataConfig, fingerprints: tuple[str, str]) -> bool:
    """Return whether a run's data is all of CIFAR-10. The hub's copy has other fingerprints."""
    return fingerprints == CIFAR_10_FINGERPRINTS or config == DataConfig()


def has_paper_recipe(run: ClassifierRun) -> bool:
    """Return whether a run has the paper's data, backbone and schedule, in either precision."""
    config = run.config
    paper_config = ClassifierConfig()
    return (
        is_cifar_10(config.data, run.data.fingerprints)
        and replace(config.backbone, precision="auto") == paper_config.backbone
        and config.train == paper_config.train
    )
