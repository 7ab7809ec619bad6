from types import SimpleNamespace

import jax
import pytest

from gcart_jax.runtime.hardware import get_max_accelerator_pixels


@pytest.mark.parametrize(("gigabytes", "expected"), [(6, 2**21), (60, 2**24)])
def test_max_pixels_scales_with_device_memory(monkeypatch, gigabytes, expected):
    device = SimpleNamespace(memory_stats=lambda: {"bytes_limit": gigabytes * 10**9})
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    assert get_max_accelerator_pixels.__wrapped__() == expected
