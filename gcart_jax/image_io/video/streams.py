"""The writer of each kind of output stream: copied packets, re-encoded audio and new video."""

from collections.abc import Callable

import av

from gcart_jax.errors import wrap_errors
from gcart_jax.image_io.quality import convert_to_crf
from gcart_jax.image_io.video.frames import FrameConverter, FrameTransform
from gcart_jax.image_io.video.reader import UNSPECIFIED_COLOR_TAGS, ClipInfo, is_matroska

ENCODER_OPTIONS = {
    "libx264": {"crf": "18"},
    "libx265": {"crf": "20", "preset": "fast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "4", "row-mt": "1"},
}
_MAX_CRF = {"libx264": 51, "libx265": 51, "libvpx-vp9": 63}
_AUDIO_SAMPLE_RATE = 48_000
_AUDIO_BIT_RATE_PER_CHANNEL = 96_000
_UNKNOWN_LEVEL = -99
_PROGRESSIVE = 1


class PacketCopier:
    """Copies a stream without decoding it."""

    def __init__(self, output: av.container.OutputContainer, source: av.stream.Stream) -> None:
        self.stream = output.add_stream_from_template(source, opaque=True)
        self._allows_repeated_dts = is_matroska(output)
        self._previous_dts: int | None = None

    def convert_packet(self, packet: av.Packet, frames: list[av.VideoFrame]) -> list[av.Packet]:
        """Return the output packets for an input packet and the video frames that it completes."""
        if not packet.size:
            return []
        if packet.dts is not None and not self._allows_repeated_dts:
            if self._previous_dts is not None and packet.dts <= self._previous_dts:
                packet.dts = self._previous_dts + 1
                packet.pts = max(packet.pts, packet.dts)
            self._previous_dts = packet.dts
        packet.stream = self.stream
        return [packet]

    def flush(self) -> list[av.Packet]:
        """Return the output packets that are still buffered."""
        return []


class AudioEncoder:
    """Re-encodes an audio stream whose codec the output's container cannot hold."""

    def __init__(self, output: av.container.OutputContainer, source: av.AudioStream) -> None:
        channel_count = source.codec_context.layout.nb_channels
        name = "libopus" if output.format.name == "webm" else "aac"
        with wrap_errors(
            f"{name} cannot encode audio stream {source.index}", av.FFmpegError, ValueError
        ):
            self.stream = output.add_stream(name, _AUDIO_SAMPLE_RATE, layout=f"{channel_count}c")
            self.stream.codec_context.bit_rate = _AUDIO_BIT_RATE_PER_CHANNEL * channel_count
            self.stream.codec_context.open()

    def convert_packet(self, packet: av.Packet, frames: list[av.VideoFrame]) -> list[av.Packet]:
        return [encoded for frame in packet.decode() for encoded in self.stream.encode(frame)]

    def flush(self) -> list[av.Packet]:
        return self.stream.encode(None)


class VideoEncoder:
    """Transforms and encodes the video stream, with each frame's own timestamp."""

    def __init__(
        self,
        output: av.container.OutputContainer,
        source: av.VideoStream,
        clip: ClipInfo,
        transform: FrameTransform | None,
        compare: bool,
        quality: int | None,
        on_progress: Callable[[float], None],
    ) -> None:
        name = select_video_encoder(source, output)
        has_10_bits = "yuv420p10le" in {
            pixel_format.name for pixel_format in av.Codec(name, "w").video_formats
        }
        self._converter = FrameConverter(clip, max_bit_depth=10 if has_10_bits else 8)
        self._clip = clip
        self._frame_index = 0
        self._transform = transform
        self._compare = compare
        self._on_progress = on_progress
        ends = [*clip.timestamps[1:], clip.timestamps[-1] + clip.last_frame_duration]
        self._durations = {
            start: end - start for start, end in zip(clip.timestamps, ends, strict=True)
        }
        # PyAV can give a stream side data, such as a projection or an ICC profile, only from a
        # template of the same codec. It would misdescribe a comparison, or layers that are dropped.
        is_multilayer = av.stream.Disposition.multilayer in source.disposition
        if has_codec(source, name) and not (compare or is_multilayer):
            self.stream = output.add_stream_from_template(source)
            _reset_encoder(self.stream.codec_context)
        else:
            self.stream = output.add_stream(name)
        self._open_encoder(source, quality)

    def convert_packet(self, packet: av.Packet, frames: list[av.VideoFrame]) -> list[av.Packet]:
        clip = self._clip
        packets = []
        for frame in frames:
            timestamp = clip.timestamps[self._frame_index]
            result = self._converter.transform_frame(
                frame, self._transform, float(timestamp * clip.time_base), self._compare
            )
            result.pts = timestamp
            result.time_base = clip.time_base
            packets += self._encode_frame(result)
            self._frame_index += 1
            self._on_progress(self._frame_index / len(clip.timestamps))
        return packets

    def flush(self) -> list[av.Packet]:
        return self._encode_frame(None)

    def _open_encoder(self, source: av.VideoStream, quality: int | None) -> None:
        clip = self._clip
        encoder = self.stream.codec_context
        options = dict(ENCODER_OPTIONS[encoder.name])
        if quality is not None:
            crf = convert_to_crf(quality, int(options["crf"]), _MAX_CRF[encoder.name])
            options["crf"] = str(crf)
        encoder.options = options
        encoder.thread_type = "AUTO"
        encoder.width, encoder.height = width, height = clip.get_output_size(self._compare)
        encoder.pix_fmt = self._converter.pixel_format
        encoder.framerate = clip.frame_rate
        encoder.time_base = self.stream.time_base = clip.time_base
        encoder.chroma_sample_location = source.codec_context.chroma_sample_location
        for tag, value in (UNSPECIFIED_COLOR_TAGS | self._converter.color_tags).items():
            setattr(encoder, tag, value)
        if source.sample_aspect_ratio:
            encoder.sample_aspect_ratio = source.sample_aspect_ratio
        if clip.display_matrix:
            self.stream.set_display_matrix(clip.display_matrix)
        with wrap_errors(f"{encoder.name} cannot encode {width}x{height} frames", av.FFmpegError):
            encoder.open()

    def _encode_frame(self, frame: av.VideoFrame | None) -> list[av.Packet]:
        packets = self.stream.encode(frame)
        for packet in packets:
            packet.duration = self._durations[packet.pts] or packet.duration
        return packets


StreamWriter = PacketCopier | AudioEncoder | VideoEncoder


def select_video_encoder(source: av.VideoStream, output: av.container.OutputContainer) -> str:
    """Return the encoder's name: VP9 for WebM, HEVC for an HEVC input, and otherwise H.264."""
    if output.format.name == "webm":
        return "libvpx-vp9"
    return "libx265" if has_codec(source, "libx265") else "libx264"


def has_codec(stream: av.VideoStream, encoder_name: str) -> bool:
    """Return whether the stream's codec is the one that this encoder writes."""
    return stream.codec_context.codec.id == av.Codec(encoder_name, "w").id


def _reset_encoder(encoder: av.VideoCodecContext) -> None:
    """Clear the parameters that a template copies from the input's bitstream."""
    encoder.extradata = None
    encoder.profile = None
    encoder.level = _UNKNOWN_LEVEL
    encoder.bit_rate = 0
    encoder.field_order = _PROGRESSIVE
    encoder.flags |= av.codec.context.Flags.global_header
