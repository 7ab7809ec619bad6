"""Perspective views of HDR panoramas, each with an exposure-fused target."""

import functools
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from gcart_jax.arrays import GAMMA
from gcart_jax.enhancement.training.camera import WELL_EXPOSED_MEAN, apply_camera_response
from gcart_jax.errors import MediaError, require_extra, wrap_errors
from gcart_jax.image_io.decode import read_file

SUFFIX = ".hdr"
VIEW_COUNT = 32
_WIDTH = 1024
_BRACKET_STOPS = (-4.5, -3, -1.5, 0, 1.5, 3)


def render_view(path: Path, view_index: int, side: int) -> np.ndarray:
    """Render view `view_index` of a panorama, `side` pixels square, as six float16 channels.

    The first three are the radiance: gamma-encoded and auto-exposed, but not clipped to white.
    The last three are the fusion of an exposure bracket.
    """
    random = np.random.RandomState(view_index)
    pitch, field_of_view = np.radians(random.uniform((-15, 45), (20, 90)))
    radiance = _project_view(
        _read_panorama(path), 2 * np.pi * view_index / VIEW_COUNT, pitch, field_of_view, side
    ) ** (1 / GAMMA)
    radiance = _auto_expose(radiance)
    bracket = [apply_camera_response(radiance * 2 ** (stops / GAMMA)) for stops in _BRACKET_STOPS]
    return np.dstack([radiance.clip(0, 100), fuse_exposures(bracket)]).astype(np.float16)


def fuse_exposures(bracket: Sequence[np.ndarray]) -> np.ndarray:
    """Fuse RGB exposures in [0, 1] by the method of Mertens, Kautz and Van Reeth (2007)."""
    frames = [np.rint(255 * frame[..., ::-1]).astype(np.uint8) for frame in bracket]
    return _import_opencv().createMergeMertens(1, 1, 1).process(frames)[..., ::-1].clip(0, 1)


def _auto_expose(radiance: np.ndarray) -> np.ndarray:
    """Scale the radiance until the camera's mean response is near `WELL_EXPOSED_MEAN`."""
    for _ in range(6):
        radiance = radiance * np.float32(
            WELL_EXPOSED_MEAN / (apply_camera_response(radiance).mean() + 1e-4)
        )
    return radiance


def _project_view(
    panorama: np.ndarray, yaw: float, pitch: float, field_of_view: float, side: int
) -> np.ndarray:
    """Project an equirectangular panorama through a pinhole camera, with 2x supersampling."""
    cv2 = _import_opencv()
    height, width, _ = panorama.shape
    right, down = np.meshgrid(*[np.linspace(-1, 1, 2 * side) * np.tan(field_of_view / 2)] * 2)
    up = np.sin(pitch) - down * np.cos(pitch)
    forward = np.cos(pitch) + down * np.sin(pitch)
    x = (yaw + np.arctan2(right, forward)) / (2 * np.pi) % 1 * width
    y = (0.5 - np.arctan2(up, np.hypot(right, forward)) / np.pi) * height
    supersampled = cv2.remap(
        panorama, np.float32(x), np.float32(y), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )
    return cv2.resize(supersampled, (side, side), interpolation=cv2.INTER_AREA)


@functools.lru_cache(2)
def _read_panorama(path: Path) -> np.ndarray:
    cv2 = _import_opencv()
    with wrap_errors(f"Cannot decode {path}", cv2.error):
        radiance = cv2.imdecode(np.frombuffer(read_file(path), np.uint8), cv2.IMREAD_UNCHANGED)
    if (
        radiance is None
        or radiance.dtype != np.float32
        or radiance.shape[1] != 2 * radiance.shape[0]
    ):
        raise MediaError(f"{path} is not a Radiance panorama with an aspect ratio of 2:1.")
    return cv2.resize(radiance[..., ::-1], (_WIDTH, _WIDTH // 2), interpolation=cv2.INTER_AREA)


def _import_opencv() -> ModuleType:
    with require_extra("A panorama", "hdr"):
        import cv2
    return cv2
