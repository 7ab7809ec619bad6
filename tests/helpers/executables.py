"""A count of the compiled functions that XLA holds in memory."""

import gc

import jax


def count_live_executables():
    gc.collect()
    return len(jax.devices()[0].client.live_executables())
