"""Converting decoded frames to RGB, and applying a change in RGB to their YUV samples."""

from collections.abc import Callable, Generator
from itertools import islice

import av
import numpy as np

from gcart_jax.errors import MediaError, wrap_errors
from gcart_jax.image_io.video.levels import is_gray
from gcart_jax.image_io.video.reader import (
    ClipInfo,
    decode_packets,
    get_video_stream,
    open_container,
    wrap_video_errors,
)

FrameTransform = Callable[[np.ndarray, float], np.ndarray]
"""Maps an upright HWC RGB frame and its time in seconds to a frame of the same shape and dtype."""

_Interpolation = av.video.reformatter.Interpolation
_Reformatter = av.video.reformatter.VideoReformatter
# libswscale's fast 8-bit conversion is one level too dark, which enhancement amplifies into a tint.
# Its full chroma interpolation is wrong for dark 16-bit colors.
_ACCURATE = _Interpolation.BILINEAR | _Interpolation.ACCURATE_RND
_RGB_CONVERSIONS = {
    8: ("rgb24", _ACCURATE | _Interpolation.FULL_CHR_H_INT),
    10: ("rgb48le", _ACCURATE),
}
_RGB_MATRIX = 0
_BT709_MATRIX = 1
_FULL_RANGE = 2


class FrameConverter:
    """Converts a clip's frames to one size, pixel format and set of color tags."""

    def __init__(self, clip: ClipInfo, max_bit_depth: int = 10) -> None:
        source_format = av.VideoFormat(clip.pixel_formats[0], 4, 4)
        self._size = clip.size
        self._quarter_turns = clip.quarter_turns
        source_bit_depth = 10 if source_format.components[0].bits > 8 else 8
        self._bit_depth = min(source_bit_depth, max_bit_depth)
        self._rgb_format, self._flags = _RGB_CONVERSIONS[source_bit_depth]
        self._is_gray = is_gray(source_format)
        self.color_tags = dict(clip.color_tags[0])
        if source_format.is_rgb or source_format.has_palette:
            self.color_tags |= {"colorspace": _BT709_MATRIX, "color_range": _FULL_RANGE}
        elif self._is_gray:
            self.color_tags.setdefault("color_range", _FULL_RANGE)
            if self.color_tags.get("colorspace") == _RGB_MATRIX:
                del self.color_tags["colorspace"]
        subsampling = "420" if self._is_gray else _get_subsampling(source_format)
        if any(side % 2 for side in clip.size):  # x264 and x265 cannot subsample an odd size.
            subsampling = "444"
        self.pixel_format = f"yuv{subsampling}p{'10le' if self._bit_depth > 8 else ''}"
        # Each reformatter caches the tables of one conversion.
        self._to_rgb, self._to_yuv, self._rgb_to_yuv = (_Reformatter() for _ in range(3))

    def convert_to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Return the frame as an upright HWC array at the output size."""
        frame = self._add_neutral_chroma(frame)
        with wrap_errors(
            f"FFmpeg cannot convert {frame.format.name} with colorspace={frame.colorspace} to RGB",
            av.FFmpegError,
        ):
            rgb_frame = self._to_rgb.reformat(
                frame, *self._size, self._rgb_format, interpolation=self._flags, threads=1
            )
        return np.rot90(rgb_frame.to_ndarray(), self._quarter_turns)

    def transform_frame(
        self, frame: av.VideoFrame, transform: FrameTransform | None, time: float, compare: bool
    ) -> av.VideoFrame:
        """Apply a transform's change to the frame's YUV samples.

        RGB cannot represent super-white, sub-black or out-of-gamut samples. Adding only the
        difference keeps them, and leaves a pixel that the transform does not change as it was.

        Args:
            frame: A decoded frame.
            transform: The change in RGB, or None for no change.
            time: The frame's time in seconds.
            compare: Whether to put the original on the left of the result, as displayed.

        Returns:
            A new frame in `pixel_format`.
        """
        frame = self._add_neutral_chroma(frame)
        planes = original_planes = self._convert_to_planes(frame, self._to_yuv, self._flags)
        if transform is not None:
            rgb = self.convert_to_rgb(frame)
            before, after = map(self._convert_rgb_to_planes, (rgb, transform(rgb, time)))
            planes = list(map(self._add_difference, original_planes, before, after))
            if self._is_gray:
                planes[1:] = original_planes[1:]
        if compare:
            planes = list(map(self._concatenate_planes, original_planes, planes))
        result = av.VideoFrame(*planes[0].shape[::-1], self.pixel_format)
        for target, plane in zip(_view_planes(result), planes, strict=True):
            target[:] = plane
        return result

    def _add_neutral_chroma(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Convert gray to YUV without changing its range. libswscale assumes gray is full range."""
        if not is_gray(frame.format):
            return frame
        bits = frame.format.components[0].bits
        has_high_depth = bits > 8
        result = av.VideoFrame(
            frame.width, frame.height, "yuv444p16le" if has_high_depth else "yuv444p"
        )
        result.color_range = frame.color_range or _FULL_RANGE
        result.colorspace = self.color_tags.get("colorspace", result.colorspace)
        luma, *chroma = _view_planes(result)
        luma[:] = frame.to_ndarray(format="gray16le" if has_high_depth else "gray")
        if has_high_depth and result.color_range != _FULL_RANGE:
            luma &= 0xFFFF << (16 - bits) & 0xFFFF  # Limited range scales by a shift alone.
        for plane in chroma:
            plane[:] = np.iinfo(plane.dtype).max // 2 + 1
        return result

    def _convert_rgb_to_planes(self, rgb: np.ndarray) -> list[np.ndarray]:
        stored = np.ascontiguousarray(np.rot90(rgb, -self._quarter_turns))
        frame = av.VideoFrame.from_numpy_buffer(stored, self._rgb_format)
        # The fast conversion suffices here, because its bias cancels in a difference.
        return self._convert_to_planes(frame, self._rgb_to_yuv, _Interpolation.BILINEAR)

    def _convert_to_planes(
        self, frame: av.VideoFrame, reformatter: av.video.reformatter.VideoReformatter, flags: int
    ) -> list[np.ndarray]:
        converted = reformatter.reformat(
            frame,
            *self._size,
            self.pixel_format,
            dst_colorspace=self.color_tags.get("colorspace"),
            dst_color_range=self.color_tags.get("color_range"),
            interpolation=flags,
            threads=1,
        )
        return _view_planes(converted)

    def _add_difference(
        self, plane: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> np.ndarray:
        result = np.subtract(after, before, dtype=np.int16)
        result += plane
        return result.clip(0, 2**self._bit_depth - 1, out=result)

    def _concatenate_planes(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        upright = [np.rot90(plane, self._quarter_turns) for plane in (left, right)]
        return np.rot90(np.concatenate(upright, axis=1), -self._quarter_turns)


class FrameReader:
    """Decodes a scanned clip forward, from the first call of `read_frame` until `close`."""

    def __init__(self, clip: ClipInfo) -> None:
        self._clip = clip
        self._converter = FrameConverter(clip)
        self._frames = _decode_frames(clip)
        self._next_index = 0

    def read_frame(self, index: int) -> np.ndarray:
        """Return a frame as a `FrameTransform` receives it. `index` must exceed the last call's."""
        with wrap_video_errors(self._clip.path):
            frame = next(islice(self._frames, index - self._next_index, None), None)
            if frame is None:
                raise MediaError("it changed while it was being read")
            self._next_index = index + 1
            return self._converter.convert_to_rgb(frame)

    def close(self) -> None:
        self._frames.close()


def _decode_frames(clip: ClipInfo) -> Generator[av.VideoFrame, None, None]:
    with open_container(clip.path) as container:
        for _, frames in decode_packets(container, get_video_stream(container)):
            yield from frames


def _get_subsampling(pixel_format: av.VideoFormat) -> str:
    """Return the coarsest of 4:2:0, 4:2:2 and 4:4:4 that holds all of the format's chroma."""
    if pixel_format.chroma_width(4) == 4:
        return "444"
    return "422" if pixel_format.chroma_height(4) == 4 else "420"


def _view_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Return writable 2D views of a planar frame's samples, without the padding of each row."""
    dtype = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    return [
        np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
