"""Front-end kinds and CIFAR-10-C in a sweep's plan."""

from gcart_jax.config.loading import load_config
from gcart_jax.config.sweeps import plan_sweep
from tests.helpers.plugin_files import CURVE_PLUGIN, unregister_plugins, write_and_load_plugin


def test_registered_kind_is_a_method(tmp_path):
    write_and_load_plugin(tmp_path / "plugin.py", CURVE_PLUGIN.format("values"))
    try:
        flags = {"sweep.methods": "[gcart, edited]", "frontend.bins": "8"}
        gcart, edited = plan_sweep(["demo"], flags).configs
        assert edited == load_config(["demo"], {"frontend.kind": "edited"})
        assert gcart.frontend.bins == 8
    finally:
        unregister_plugins("edited")


def test_cifar10c_directory_adds_the_suite_to_every_shard():
    plan = plan_sweep(["sweeps/paper"], {"sweep.cifar10c": "[my] #1"}).shard("1/2")
    assert (plan.suites, plan.cifar10c_source) == (("paper", "cifar10c"), "[my] #1")
