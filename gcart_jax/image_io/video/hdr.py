"""Recognizing an HDR clip, and the FFmpeg command that converts it to SDR."""

import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from gcart_jax.image_io.color import HDR_CURVES

_DOLBY_VISION = "Dolby Vision"
# In a Dolby Vision configuration record, this byte is 0 if no other standard can display the video.
_COMPATIBILITY_ID_OFFSET = 7
# Many FFmpeg builds lack zscale, so PQ and HLG use only filters that need no external library.
# Each tone curve maps the signal to gamma 2.4, with reference white at 0.83.
_TONE_MAP = (
    "scale=in_color_matrix=bt2020,format=gbrp16le,curves=all={},"
    "scale=out_color_matrix=bt2020:out_range=tv,format=yuv420p10le,"
    "colorspace=iall=bt2020:all=bt709:format=yuv420p"
)
_LIBPLACEBO = "libplacebo=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=tv"
_SDR_OPTIONS = {
    "PQ": ["-vf", _TONE_MAP.format("0/0 .15/.11 .3/.28 .58/.83 .75/.98 1/1")],
    "HLG": ["-vf", _TONE_MAP.format("0/0 .25/.27 .5/.54 .75/.83 1/1")],
    # Only libplacebo applies Dolby's metadata. It accepts a software device only if given one.
    _DOLBY_VISION: ["-init_hw_device", "vulkan", "-vf", f"{_LIBPLACEBO}:format=yuv420p"],
}


class HdrError(Exception):
    """The clip is HDR. It is not a `ValueError`, so no wrapper reformats its shell command."""

    def __init__(self, hdr_format: str) -> None:
        super().__init__(hdr_format)
        self._hdr_format = hdr_format

    def format_message(self, path: Path) -> str:
        """Return one line that ends with a shell command which converts `path` to SDR."""
        source = path.absolute()  # FFmpeg would parse a relative "-a" or "a:b" as an option or URL.
        target = source.with_name(f"{source.stem}_sdr.mp4")
        options = [*_SDR_OPTIONS[self._hdr_format], "-crf", "18", "-map_metadata", "0"]
        command = shlex.join(["ffmpeg", "-i", str(source), *options, str(target)])
        requirement = ", using FFmpeg with libplacebo" if self._hdr_format == _DOLBY_VISION else ""
        return (
            f"Cannot enhance {path}: it is HDR ({self._hdr_format}). "
            f"Convert it to SDR first{requirement}: {command}"
        )


def check_sdr(
    transfer: int, stream_side_data: Mapping[str, bytes], frame_side_data: Collection[str] = ()
) -> None:
    """Reject HDR, whether the container or a frame declares it.

    Args:
        transfer: The H.273 transfer characteristics.
        stream_side_data: The container's side data for the video stream, by type.
        frame_side_data: The types of a frame's side data.

    Raises:
        HdrError: If the transfer function is PQ or HLG, or the clip has Dolby Vision metadata.
    """
    record = stream_side_data.get("dovi_conf")
    if transfer in HDR_CURVES and (record is None or record[_COMPATIBILITY_ID_OFFSET]):
        raise HdrError(HDR_CURVES[transfer])
    if record is not None or "DOVI_RPU_BUFFER" in frame_side_data:
        raise HdrError(_DOLBY_VISION)
