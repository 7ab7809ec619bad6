"""Encoding of a photo with the bit depth, color space, alpha and metadata of its original."""

import io
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image

from gcart_jax.errors import ConfigError
from gcart_jax.image_io import color, libvips
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.image_io.containers.base import Metadata
from gcart_jax.image_io.containers.tiff import read_layout
from gcart_jax.image_io.containers.xmp import read_orientation
from gcart_jax.image_io.errors import wrap_media_errors
from gcart_jax.image_io.inventory import Inventory, check_output
from gcart_jax.image_io.metadata import adapt_metadata, list_metadata, read_metadata, write_metadata
from gcart_jax.image_io.photo import Photo
from gcart_jax.image_io.signatures import identify_format


class _FormatSpec(NamedTuple):
    suffixes: tuple[str, ...]
    options: dict[str, Any]
    supports_16_bit: bool = False
    supports_profile: bool = True
    supports_gray: bool = True
    alpha_values: tuple[int, ...] | None = None
    """The only alpha values that the format can store, where 1 is opaque. None allows any."""


_FORMATS = {
    "JPEG": _FormatSpec((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), {"Q": 95}, alpha_values=(1,)),
    "PNG": _FormatSpec((".png",), {"compression": 3}, supports_16_bit=True),
    "TIFF": _FormatSpec((".tif", ".tiff"), {}, supports_16_bit=True),
    "WEBP": _FormatSpec((".webp",), {"Q": 95}, supports_gray=False),
    "AVIF": _FormatSpec(
        (".avif",), {"Q": 90, "effort": 2}, supports_16_bit=True, supports_gray=False
    ),
    "GIF": _FormatSpec((".gif",), {}, supports_profile=False, alpha_values=(0, 1)),
    "BMP": _FormatSpec((".bmp",), {}, supports_profile=False, alpha_values=(1,)),
}
# The bits of libvips's VipsForeignKeep.
_EXIF_FLAG = 1
_XMP_FLAG = 2
_ICC_FLAG = 8
# A near-linear space, whose grays differ from sRGB's by more levels than this, bands in 8 bits.
_BANDING_DISTANCE = 30


def select_output_format(path: Path, fallback: str = "") -> str:
    """Return the format for the extension of `path`, or else `fallback` if that is writable."""
    matches = [name for name in _FORMATS if path.suffix.lower() in _FORMATS[name].suffixes]
    if not matches and fallback not in _FORMATS:
        cause = f"{path.suffix} cannot be written" if path.suffix else "it has no extension"
        raise ConfigError(f"{path}: {cause}. Use JPEG, PNG, TIFF, WebP, AVIF, GIF or BMP.")
    return matches[0] if matches else fallback


def encode_photo(
    photo: Photo,
    path: Path,
    original: bytes,
    keep_attachments: bool = True,
    quality: int | None = None,
) -> tuple[bytes, list[str]]:
    """Encode `photo` with the metadata of its original, and check the result against both.

    Args:
        photo: The upright pixels to write.
        path: The output path. Its extension selects the format; nothing is written to it.
        original: The input file's content.
        keep_attachments: Whether to copy what follows a JPEG's image, such as a video.
        quality: From 1 to 100, for JPEG, WebP and AVIF. None selects the format's default.

    Returns:
        The file's content, and the labels of the input's items that it does not preserve.

    Raises:
        MediaError: If the format cannot hold the photo's size or transparency.
    """
    output_format = select_output_format(path, photo.format)
    height, width = photo.colors.shape[:2]
    error_types = OSError, ValueError, struct.error, Image.DecompressionBombError
    with wrap_media_errors(f"Cannot write {path}", *error_types):
        input_metadata = read_metadata(original)
        metadata = adapt_metadata(
            input_metadata, photo.format, output_format, (width, height), keep_attachments
        )
        adapted = _adapt_to_format(photo, output_format)
        if output_format == "TIFF":
            encoded = _encode_tiff(adapted, metadata)
        elif output_format == "BMP":
            encoded = _encode_bmp(adapted, metadata)
        else:
            encoded = _encode_with_libvips(adapted, output_format, metadata, quality)
        content = write_metadata(encoded, metadata)
        lost = check_output(_build_inventory(photo, input_metadata), _read_inventory(content))
    # A block that is lost as a whole is reported without its fields.
    blocks = tuple(f"{block} " for block in ("EXIF", "XMP") if block in lost)
    return content, [label for label in lost if not label.startswith(blocks)]


def _build_inventory(photo: Photo, metadata: Metadata) -> Inventory:
    """Return the inventory that the output must have, from the decoded input."""
    alpha = photo.alpha
    (height, width) = photo.colors.shape[:2]
    required: dict[str, object] = {"the size": f"{width}x{height}", "the frame count": 1}
    required["the orientation"] = 1
    if alpha is not None and alpha.min() < np.iinfo(alpha.dtype).max:
        required["the transparency"] = True
    optional = list_metadata(metadata) | {f"the {photo.bit_depth}-bit depth": True}
    if photo.profile or photo.is_converted:
        optional["the color profile"] = photo.profile or "converted to sRGB"
    if photo.extra_channels is not None:
        optional["the extra channels"] = photo.extra_channels.shape[2]
    return Inventory(required, optional)


def _read_inventory(content: bytes) -> Inventory:
    """Return the inventory of an encoded file, from its headers alone."""
    file_format = identify_format(content)
    metadata = read_metadata(content)
    profile = None
    bit_depth = 8
    non_alpha_count = 0
    header = libvips.open_header(content)
    if header is None:
        is_gif = content.startswith(b"GIF")
        reader = GifImagePlugin.GifImageFile if is_gif else BmpImagePlugin.BmpImageFile
        with reader(io.BytesIO(content)) as image:
            (width, height) = image.size
            has_alpha = image.has_transparency_data
            frame_count = getattr(image, "n_frames", 1)
    else:
        width = header.width
        height = header.height
        has_alpha = header.bands in (2, 4)
        frame_count = libvips.get_field(header, "n-pages", 1)
        profile = libvips.get_field(header, "icc-profile-data")
        bit_depth = libvips.get_field(header, "bits-per-sample", 8)
        if file_format == "TIFF":
            layout = read_layout(content)
            extra_count = header.bands - (1 if layout.is_gray else 3)
            has_alpha = extra_count > 0 and layout.alpha_index is not None
            non_alpha_count = extra_count - has_alpha
    orientation = metadata.exif and metadata.exif.orientation
    required = {
        "the size": f"{width}x{height}",
        "the frame count": frame_count,
        "the orientation": orientation or read_orientation(metadata.xmp) or 1,
        "the transparency": has_alpha,
    }
    optional = {f"the {bits}-bit depth": bits <= bit_depth for bits in range(1, 17)}
    pixel_items = {"the color profile": profile, "the extra channels": non_alpha_count}
    return Inventory(required, list_metadata(metadata) | optional | pixel_items)


def _adapt_to_format(photo: Photo, output_format: str) -> Photo:
    """Reduce the bit depth, alpha and profile of `photo` to what `output_format` supports."""
    specification = _FORMATS[output_format]
    dtype = photo.colors.dtype
    alpha = photo.alpha
    if alpha is not None and specification.alpha_values:
        if not np.isin(alpha, np.multiply(specification.alpha_values, np.iinfo(dtype).max)).all():
            raise ValueError(
                f"{output_format} cannot store this photo's transparency; write a .png"
            )
        alpha = alpha if 0 in specification.alpha_values else None
    output_dtype = dtype if specification.supports_16_bit else np.dtype(np.uint8)
    is_expanded_to_rgb = photo.colors.shape[2] == 1 and not specification.supports_gray
    if photo.profile and (
        not specification.supports_profile
        or is_expanded_to_rgb
        or (
            output_dtype != dtype
            and color.measure_srgb_distance(photo.profile, grays_only=True) > _BANDING_DISTANCE
        )
    ):
        photo = replace(photo, colors=photo.to_srgb()[..., : photo.colors.shape[2]], profile=None)
    alpha = None if alpha is None else convert_bit_depth(alpha, output_dtype)
    return replace(photo, colors=convert_bit_depth(photo.colors, output_dtype), alpha=alpha)


def _encode_with_libvips(
    photo: Photo, output_format: str, metadata: Metadata, quality: int | None
) -> bytes:
    samples = photo.colors if photo.alpha is None else np.dstack([photo.colors, photo.alpha])
    with libvips.use_libvips() as pyvips:
        image = libvips.from_array(samples)
        keep = _ICC_FLAG
        if photo.profile:
            image.set_type(pyvips.GValue.blob_type, "icc-profile-data", photo.profile)
        if output_format == "AVIF":  # Placeholder items, which `write_metadata` redirects.
            image.set_type(pyvips.GValue.blob_type, "xmp-data", b"<x/>")
            keep |= (_EXIF_FLAG if metadata.exif else 0) | (_XMP_FLAG if metadata.xmp else 0)
        specification = _FORMATS[output_format]
        options = specification.options
        if quality is not None and "Q" in options:
            options = options | {"Q": int(quality)}
        return image.write_to_buffer(specification.suffixes[0], keep=keep, **options)


def _encode_bmp(photo: Photo, metadata: Metadata) -> bytes:
    image = Image.fromarray(photo.to_srgb()).convert("L" if photo.colors.shape[2] == 1 else "RGB")
    file = io.BytesIO()
    image.save(file, "BMP", dpi=metadata.dots_per_inch or (96, 96))
    return file.getvalue()


def _encode_tiff(photo: Photo, metadata: Metadata) -> bytes:
    """Encode with tifffile, since libvips would mark an extra channel as alpha."""
    import tifffile

    candidates = {"unassalpha": photo.alpha, "unspecified": photo.extra_channels}
    channels_by_type = {
        sample_type: array for sample_type, array in candidates.items() if array is not None
    }
    samples = np.dstack([photo.colors, *channels_by_type.values()])
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        samples[..., 0] if samples.shape[2] == 1 else samples,
        byteorder=">" if metadata.exif and metadata.exif.root.byte_order == ">" else "<",
        photometric="minisblack" if photo.colors.shape[2] == 1 else "rgb",
        planarconfig="contig",
        extrasamples=[
            sample_type
            for sample_type, array in channels_by_type.items()
            for _ in range(array.shape[2])
        ],
        compression="zlib",
        predictor=True,
        iccprofile=photo.profile,
        resolution=(72, 72),
        metadata=None,
        software=False,
    )
    return file.getvalue()
