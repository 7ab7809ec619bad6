"""Synthetic clips, container edits that PyAV cannot make, and conversion without an enhancer."""

import struct
from contextlib import nullcontext
from fractions import Fraction
from unittest.mock import patch

import av
import numpy as np

from gcart_jax.enhancement import clips
from gcart_jax.enhancement.file_plan import Job
from gcart_jax.enhancement.file_settings import FileSettings

MILLISECOND = Fraction(1, 1000)
CREATION_TIME = "2024-05-01T10:00:00.000000Z"
_LOSSLESS_OPTIONS = {
    "libx264": {"qp": "0"},
    "libx265": {"x265-params": "lossless=1:log-level=none"},
    "libvpx-vp9": {"lossless": "1"},
    "ffv1": {},
}


def view_planes(frame):
    dtype = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    return [
        np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def make_frame(pixel_format="yuv420p", size=(64, 48), seed=0):
    """Return flat 16x16 blocks over the whole code range, so many lie outside the RGB gamut."""
    frame = av.VideoFrame(*size, pixel_format)
    generator = np.random.default_rng(seed)
    scale = 2 ** (frame.format.components[0].bits - 8)
    for plane in view_planes(frame):
        levels = generator.integers(0, 256, (size[1] // 16 + 1, size[0] // 16 + 1))
        levels[0, :3] = 4, 16, 245
        rows, columns = (
            np.arange(count) * side // count // 16
            for count, side in zip(plane.shape, size[::-1], strict=True)
        )
        plane[:] = scale * levels[rows][:, columns]
    return frame


def encode_clip(
    path,
    frames=None,
    times=None,
    encoder=None,
    options=None,
    rate=25,
    audio=None,
    metadata=None,
    muxer=None,
    muxer_options=None,
    configure=lambda container, video: None,
    **codec_attributes,
):
    """Write `frames`, losslessly unless `options` is given, at `times` in milliseconds."""
    frames = frames or [make_frame()] * 4
    times = times or [40 * index for index in range(len(frames))]
    encoder = encoder or ("libvpx-vp9" if path.suffix == ".webm" else "libx264")
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w", muxer, container_options=muxer_options or {}) as container:
        video = container.add_stream(encoder, rate, options=options or _LOSSLESS_OPTIONS[encoder])
        codec = video.codec_context
        codec.width = frames[0].width
        codec.height = frames[0].height
        codec.pix_fmt = frames[0].format.name
        codec.time_base = MILLISECOND
        for name, value in codec_attributes.items():
            setattr(codec, name, value)
        container.metadata.update(metadata or {})
        audio_stream = container.add_stream(audio, 8000, layout="mono") if audio else None
        configure(container, video)
        for index, frame in enumerate(frames):
            frame.pts = times[index]
            frame.time_base = MILLISECOND
            frame.color_range = codec.color_range
            frame.colorspace = codec.colorspace
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio_stream:
            tone = np.sin(np.arange(8000, dtype=np.float32) * 2 * np.pi * 440 / 8000) / 2
            samples = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            samples.sample_rate = 8000
            samples.pts = 0
            container.mux([*audio_stream.encode(samples), *audio_stream.encode()])
    return path


def encode_rgb_clip(path, images, pixel_format="yuv420p", **arguments):
    """Convert RGB `images` to `pixel_format`, and write them with `encode_clip`."""
    frames = [
        av.VideoFrame.from_ndarray(image).reformat(
            format=pixel_format,
            dst_colorspace=arguments.get("colorspace"),
            dst_color_range=arguments.get("color_range"),
        )
        for image in images
    ]
    return encode_clip(path, frames, options={"crf": "8"}, **arguments)


def concatenate_clips(path, sizes):
    """Write a WebM stream with four frames of each size, as a browser's recorder does."""
    parts = [
        encode_clip(path.with_name(f"part{index}.webm"), [make_frame(size=size)] * 4)
        for index, size in enumerate(sizes)
    ]
    with av.open(path, "w") as output:
        for index, part in enumerate(parts):
            with av.open(part) as container:
                if not output.streams:
                    output.add_stream_from_template(container.streams[0], opaque=True)
                for packet in container.demux():
                    if packet.size:
                        packet.pts = packet.dts = packet.pts + 160 * index
                        packet.stream = output.streams[0]
                        output.mux(packet)
    return path


def decode_frames(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


def make_box(box_type, *payload):
    content = b"".join(payload)
    return struct.pack(">I4s", 8 + len(content), box_type) + content


def insert_box(path, ancestors, box):
    """Append `box` to the last of the nested `ancestors`, in an MP4 that ends with its `moov`."""
    content = bytearray(path.read_bytes())
    start = content.rindex(b"moov") - 4
    for box_type in ancestors:
        start = content.index(box_type, start) - 4
        (size,) = struct.unpack_from(">I", content, start)
        struct.pack_into(">I", content, start, size + len(box))
    content[start + size : start + size] = box
    path.write_bytes(content)
    return path


def insert_sample_entry_box(path, box, codec_tag=b"avc1"):
    ancestors = b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", codec_tag
    return insert_box(path, ancestors, box)


def patch_bytes(path, marker, offset, replacement):
    """Overwrite the bytes at `offset` from the last occurrence of `marker`."""
    content = bytearray(path.read_bytes())
    start = content.rindex(marker) + offset
    content[start : start + len(replacement)] = replacement
    path.write_bytes(content)
    return path


def keep_frame(frame, time):
    return frame.copy()


def change_one_sample(frame, time):
    result = frame.copy()
    result[-1, -1, 0] ^= 4 * 256 ** (frame.itemsize - 1)  # Enough to prevent a copy.
    return result


def convert_clip(source, suffix=None, function=change_one_sample, compare=False, quality=None):
    """Apply `function` instead of a stream. Return the output's path and the lost items' names."""
    target = source.with_name(f"output{suffix or source.suffix}")
    settings = FileSettings(None, None, compare, quality)
    with patch.object(clips, "_open_stream", lambda *_: nullcontext(function)):
        result = clips.enhance_clip(Job(source, target), target, settings, lambda _: None)
    return target, list(result.lost)
