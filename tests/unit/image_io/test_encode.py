"""`encode_photo` copies each metadata item of its input as bytes, or reports it as lost.

Outputs are read back with Pillow and tifffile, not with the parsers under test.
"""

import io
import zlib
from pathlib import Path

import numpy as np
import pytest
import pyvips
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin
from PIL.ExifTags import IFD, Base

from gcart_jax.errors import MediaError
from gcart_jax.image_io import encode
from gcart_jax.image_io.decode import decode_photo, read_photo
from gcart_jax.image_io.encode import encode_photo
from tests.helpers.metadata import (
    EXIF_VALUE,
    MAKER_NOTE,
    MAKER_NOTE_OFFSET,
    OUTPUT_SUFFIXES,
    PIXELS,
    THUMBNAIL,
    XMP,
    build_exif,
    build_xmp,
    insert_jpeg_segment,
    read_item,
    write_photo,
)
from tests.helpers.photos import insert_png_chunks, make_dark_photo, save_16_bit_image, save_image

VIDEO = b"\0\0\0\x10ftypisom" + bytes(range(200))
GAIN_MAP = b"a gain map"


def convert_photo(path, suffix):
    """Return the content of the photo in another format, and the labels of what it lost."""
    return encode_photo(read_photo(path), Path(f"output{suffix}"), path.read_bytes())


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("input_suffix", [".jpg", ".png", ".webp", ".heic"])
@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES[:5])
def test_exif_bytes_change_only_in_orientation_size_and_thumbnail(
    tmp_path, order, input_suffix, suffix
):
    source = write_photo(tmp_path / f"a{input_suffix}", exif=build_exif(order, orientation=6))
    content, lost = convert_photo(source, suffix)
    assert lost == []
    expected = bytearray(build_exif(order, orientation=1)[6:])
    expected[58:62] = bytes(4)  # The link to the thumbnail's IFD.
    expected[146:150], expected[158:162] = expected[158:162], expected[146:150]  # The size.
    expected[900 : 900 + len(THUMBNAIL)] = bytes(len(THUMBNAIL))
    assert expected[8:] in content
    with Image.open(io.BytesIO(content)) as image:
        assert image.getexif().get_ifd(IFD.Exif)[Base.MakerNote] == MAKER_NOTE
        assert ImageOps.exif_transpose(image).size == (16, 24)


def test_exif_too_large_for_a_jpeg_loses_only_its_largest_tag(tmp_path):
    source = write_photo(tmp_path / "a.heic", exif=build_exif(comment_bytes=70_000))
    content, lost = convert_photo(source, ".jpg")
    assert (lost, read_item(content, "exif")) == (["EXIF UserComment"], EXIF_VALUE)
    assert content.index(MAKER_NOTE) - content.index(b"II*\0") == MAKER_NOTE_OFFSET


@pytest.mark.parametrize("save_png", [save_image, save_16_bit_image])
def test_png_chunks_after_the_image_data_are_copied_or_reported(tmp_path, save_png):
    pixels = PIXELS if save_png is save_image else PIXELS * np.uint16(256)
    options = {} if save_png is save_image else {"keep": 0}
    source = insert_png_chunks(
        save_png(pixels, tmp_path / "a.png", **options),
        after_image_data=True,
        eXIf=build_exif(orientation=6)[6:],
        zTXt=b"Title\0\0" + zlib.compress(b"Night"),
        prVt=b"safe to copy",
        prVT=b"depends on the pixels",
    )
    content, lost = convert_photo(source, ".png")
    assert_array_equal(decode_photo("", content).colors, np.rot90(pixels, -1))
    assert (read_item(content, "exif"), read_item(content, "Title")) == (EXIF_VALUE, "Night")
    assert (lost, b"prVtsafe to copy" in content) == (["the PNG chunk prVT"], True)
    assert {"the PNG text 'Title'", "the PNG chunk prVt"} <= {*convert_photo(source, ".jpg")[1]}


def test_jpeg_comment_private_segment_and_trailer_are_copied_or_reported(tmp_path):
    source = save_image(PIXELS, tmp_path / "a.jpg", comment="A note", dpi=(300, 300))
    insert_jpeg_segment(source, 0xE5, b"vendor\0data")
    source.write_bytes(source.read_bytes() + b"a vendor's trailer")
    content, lost = convert_photo(source, ".jpg")
    assert (lost, read_item(content, "comment")) == ([], b"A note")
    assert read_item(content, "dpi") == (300, 300)
    assert b"vendor\0data" in content
    assert content.endswith(b"\xff\xd9a vendor's trailer")
    expected = {"the JPEG comment", "the APP5 segment vendor", "the data after the image"}
    assert set(convert_photo(source, ".png")[1]) == expected


def test_mpf_image_is_removed_from_the_trailer_and_reported(tmp_path):
    views = {"save_all": True, "append_images": [Image.fromarray(make_dark_photo())]}
    source = save_image(PIXELS, tmp_path / "a.mpo", **views)
    source.write_bytes(source.read_bytes() + b"a trailer")
    content, (label,) = convert_photo(source, ".jpg")
    assert "stereo view" in label
    assert (content.count(b"\xff\xd8\xff"), content[-11:]) == (1, b"\xff\xd9a trailer")


@pytest.mark.parametrize("is_big_tiff", [False, True])
def test_private_tiff_tags_are_copied_except_layers(tmp_path, is_big_tiff):
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0), True), (37724, 7, 6, b"layers", True)]
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, extratags=tags, bigtiff=is_big_tiff, byteorder=">")
    content, lost = convert_photo(tmp_path / "a.tif", ".tif")
    assert lost == ["the Photoshop layers"]
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        assert file.pages[0].tags[33550].value == (30, 30, 0)
        assert_array_equal(file.asarray(), PIXELS)


def test_reduced_bit_depth_is_reported(tmp_path):
    source = save_16_bit_image(PIXELS * np.uint16(256), tmp_path / "a.png", keep=0)
    assert convert_photo(source, ".tif")[1] == []
    assert convert_photo(source, ".jpg")[1] == ["the 16-bit depth"]


def test_check_reports_a_tag_that_was_written_incorrectly(tmp_path, monkeypatch):
    source = write_photo(tmp_path / "a.jpg", exif=build_exif(), xmp=XMP)
    write_metadata = encode.write_metadata

    def corrupt_maker_note(*arguments):
        return write_metadata(*arguments).replace(MAKER_NOTE, MAKER_NOTE[::-1])

    monkeypatch.setattr(encode, "write_metadata", corrupt_maker_note)
    assert convert_photo(source, ".jpg")[1] == ["EXIF MakerNote"]


def test_check_rejects_an_output_of_another_size(tmp_path, monkeypatch):
    source = write_photo(tmp_path / "a.jpg", exif=build_exif(), xmp=XMP)
    larger_file = save_image(make_dark_photo(), tmp_path / "larger.jpg").read_bytes()
    monkeypatch.setattr(encode, "write_metadata", lambda *_: larger_file)
    with pytest.raises(MediaError, match="24x16 to 64x48"):
        convert_photo(source, ".jpg")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(4))
def test_corrupt_exif_does_not_prevent_encoding(tmp_path, seed):
    generator = np.random.default_rng(seed)
    for _ in range(10):
        exif = np.frombuffer(build_exif(), np.uint8).copy()
        exif[generator.integers(6, 340, 12)] = generator.integers(0, 256, 12)
        source = insert_jpeg_segment(save_image(PIXELS, tmp_path / "a.jpg"), 0xE1, exif.tobytes())
        for suffix in (".jpg", ".tif"):
            content, _ = convert_photo(source, suffix)
            assert decode_photo("", content).colors.shape == read_photo(source).colors.shape


def build_container_directory(**lengths):
    items = "".join(
        f'<rdf:li><Container:Item Item:Semantic="{name}" Item:Length="{length}"/></rdf:li>'
        for name, length in ({"Primary": 0} | lengths).items()
    )
    return f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>"


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(
    ("attributes", "lengths", "trailer"),
    [
        ('GCamera:MotionPhoto="1"', {"MotionPhoto": len(VIDEO)}, VIDEO),
        (f'GCamera:MicroVideoOffset="{len(VIDEO)}"', None, VIDEO),
        ('hdrgm:Version="1.0"', {"GainMap": len(GAIN_MAP)}, GAIN_MAP),
        (
            'hdrgm:Version="1.0" GCamera:MotionPhoto="1"',
            {"GainMap": len(GAIN_MAP), "MotionPhoto": len(VIDEO)},
            GAIN_MAP + VIDEO,
        ),
    ],
    ids=["motion photo", "micro video", "gain map", "both"],
)
def test_xmp_references_only_the_attachments_that_are_copied(
    tmp_path, attributes, lengths, trailer, suffix
):
    packet = build_xmp(attributes, build_container_directory(**lengths) if lengths else "")
    source = save_image(make_dark_photo(), tmp_path / "a.jpg", xmp=packet)
    source.write_bytes(source.read_bytes() + trailer)
    content, lost = convert_photo(source, suffix)
    output_packet = pyvips.Image.new_from_buffer(content, "").get("xmp-data")
    keeps_video = VIDEO in trailer and suffix == ".jpg"
    assert content.endswith(b"\xff\xd9" + VIDEO) == keeps_video
    assert (b"GCamera:M" in output_packet) == keeps_video
    assert ("appended video" in str(lost)) == (VIDEO in trailer and not keeps_video)
    assert ("gain map" in str(lost)) == (GAIN_MAP in trailer)
    assert b'Rating="4"' in output_packet
    assert b"hdrgm:V" not in output_packet
    assert b"GainMap" not in output_packet


@pytest.fixture
def photo_with_large_xmp(tmp_path):
    packet = build_xmp(children=f"<dc:source>{'history ' * 10_000}</dc:source>")
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", packet.decode())
    return save_image(make_dark_photo(), tmp_path / "a.png", pnginfo=chunks)


def test_xmp_too_large_for_a_jpeg_loses_only_its_largest_property(photo_with_large_xmp):
    content, lost = convert_photo(photo_with_large_xmp, ".jpg")
    assert lost == ["XMP dc:source"]
    assert b'Rating="4"' in read_item(content, "xmp")


def test_large_xmp_is_copied_into_a_tiff(photo_with_large_xmp):
    assert b"history history" in read_item(convert_photo(photo_with_large_xmp, ".tif")[0], "xmp")


def test_lost_xmp_packet_is_reported_without_its_properties(photo_with_large_xmp):
    assert convert_photo(photo_with_large_xmp, ".bmp")[1] == ["XMP"]
