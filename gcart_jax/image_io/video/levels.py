"""The levels of each decoded frame, from a thumbnail."""

import av

from gcart_jax.image_io.frame_levels import FrameLevels

_THUMBNAIL_SIZE = 64
_LIMITED_RANGE = 1
_LIMITED_BLACK = 16 / 255
_LIMITED_SPAN = 219 / 255


class LevelMeter:
    """Measures frames with one reformatter, which caches its tables."""

    def __init__(self) -> None:
        self._reformatter = av.video.reformatter.VideoReformatter()

    def measure_frame(self, frame: av.VideoFrame) -> FrameLevels:
        """Return the statistics of the frame's luma."""
        # With this matrix, libswscale reads only the luma. With another, it converts through RGB.
        thumbnail = self._reformatter.reformat(
            frame,
            _THUMBNAIL_SIZE,
            _THUMBNAIL_SIZE,
            "gray16le",
            src_colorspace="ITU601",
            dst_colorspace="ITU601",
            interpolation="AREA",
            threads=1,
        )
        luma = thumbnail.to_ndarray() / 65535
        if is_gray(frame.format) and frame.color_range == _LIMITED_RANGE:
            luma = (luma - _LIMITED_BLACK).clip(0) / _LIMITED_SPAN  # libswscale assumed full range.
        return FrameLevels.from_thumbnail(luma)


def is_gray(pixel_format: av.VideoFormat) -> bool:
    return len(pixel_format.components) <= 2 and not pixel_format.has_palette
