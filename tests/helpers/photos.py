"""Synthetic photos, and writers for their file formats."""

import io

import numpy as np
import pillow_heif
import pyvips
from PIL import Image, PngImagePlugin


def make_scene(height=48, width=64, seed=0):
    """Return HWC floats in [0, 1] with a mean near 0.5: colored blocks under a light gradient."""
    generator = np.random.default_rng(seed)
    blocks = generator.uniform(0.3, 0.8, (height // 12 + 1, width // 12 + 1, 1))
    blocks = blocks * generator.uniform(0.8, 1.2, (*blocks.shape[:2], 3))
    light = np.linspace(0.8, 1.05, width).reshape(1, -1, 1)
    return (blocks.repeat(12, 0).repeat(12, 1)[:height, :width] * light).clip(0, 1)


def convert_to_uint8(image, noise=0.0, seed=0):
    """Convert floats in [0, 1] to uint8, adding Gaussian `noise` with that deviation in levels."""
    noisy = 255 * image + np.random.default_rng(seed).normal(0, noise, image.shape)
    return np.round(noisy.clip(0, 255)).astype(np.uint8)


def make_dark_photo(height=48, width=64, seed=0):
    return convert_to_uint8(0.12 * make_scene(height, width, seed), noise=1.5, seed=seed)


def save_image(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def save_16_bit_image(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    space = "grey16" if pixels.ndim == 2 else "rgb16"
    pyvips.Image.new_from_array(pixels, interpretation=space).write_to_file(path, **options)
    return path


def save_heic(pixels, path, mode=None, other_images=(), **options):
    """Write a lossless HEIC file whose primary image is `pixels`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = mode or ("RGB;16" if pixels.dtype == np.uint16 else "RGB")
    file = pillow_heif.HeifFile()
    for image in (pixels, *other_images):
        file.add_frombytes(mode, image.shape[1::-1], image.tobytes())
    file.save(path, quality=-1, chroma=444, matrix_coefficients=0, **options)
    return path


def insert_png_chunks(path, after_image_data=False, **chunks):
    content = path.read_bytes()
    file = io.BytesIO()
    for name, data in chunks.items():
        PngImagePlugin.putchunk(file, name.encode(), data)
    offset = -12 if after_image_data else 33
    path.write_bytes(content[:offset] + file.getvalue() + content[offset:])
    return path


def open_image(path):
    with Image.open(path) as image:
        return image.copy()


def read_inodes(directory):
    """Return each visible file's inode by path. An atomic rewrite changes the inode."""
    return {path: path.stat().st_ino for path in directory.rglob("[!.]*.*")}


def write_pairs(root, sides=("low", "high"), sizes=((48, 64), (70, 40), (20, 25))):
    for seed, size in enumerate(sizes):
        save_image(make_dark_photo(*size, seed), root / sides[0] / f"{seed}.png")
        save_image(convert_to_uint8(make_scene(*size, seed)), root / sides[1] / f"{seed}.png")
    return root
