"""Reading and writing clips. Importing this package needs the video extra."""

from gcart_jax.image_io.video.frames import FrameReader
from gcart_jax.image_io.video.reader import scan_clip
from gcart_jax.image_io.video.streams import ENCODER_OPTIONS
from gcart_jax.image_io.video.writer import write_clip

__all__ = ["ENCODER_OPTIONS", "FrameReader", "scan_clip", "write_clip"]
