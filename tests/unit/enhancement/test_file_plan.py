"""`plan_files` validates the paths of `gcart enhance` before anything is written."""

import pytest

from gcart_jax.enhancement.file_plan import plan_files
from gcart_jax.errors import ConfigError, OutputConflictError
from tests.helpers.photos import make_dark_photo, save_heic, save_image


def build_plan(source, target, overwrite=False, sequence=False, fps=None):
    return plan_files(source, target, overwrite, sequence, fps)


@pytest.fixture
def photo_path(tmp_path):
    return save_image(make_dark_photo(), tmp_path / "in" / "a.png")


@pytest.mark.parametrize(
    ("source", "target"),
    [("in/a.png", "in/a.png"), ("in/a.png", "in"), ("in", "link"), ("in/b.mkv", "in/b.mkv")],
)
def test_input_is_rejected_as_output_even_with_overwrite(photo_path, tmp_path, source, target):
    (tmp_path / "link").symlink_to(photo_path.parent)
    photo_path.with_name("b.mkv").touch()
    content = photo_path.read_bytes()
    with pytest.raises(OutputConflictError, match="is an input, which is never overwritten"):
        build_plan(tmp_path / source, tmp_path / target, overwrite=True)
    assert photo_path.read_bytes() == content


def test_existing_output_file_requires_overwrite(photo_path, tmp_path):
    (tmp_path / "b.png").write_text("user data")
    with pytest.raises(OutputConflictError, match="--overwrite"):
        build_plan(photo_path, tmp_path / "b.png")


def test_subdirectory_with_inputs_is_rejected_as_output(photo_path, tmp_path):
    save_image(make_dark_photo(), tmp_path / "b.png")
    with pytest.raises(OutputConflictError, match=r"a\.png is an input"):
        build_plan(tmp_path, photo_path.parent, overwrite=True)


def test_two_inputs_with_one_target_are_rejected(photo_path, tmp_path):
    save_heic(make_dark_photo(), photo_path.with_name("a.heic"))
    save_image(make_dark_photo(), photo_path.with_name("a.heic.jpg"))
    with pytest.raises(OutputConflictError, match="would both become"):
        build_plan(photo_path.parent, tmp_path / "out")


def test_directory_input_rejects_a_file_output(photo_path, tmp_path):
    with pytest.raises(ConfigError, match=r"b\.jpg names a file"):
        build_plan(photo_path.parent, tmp_path / "b.jpg")


def test_photo_input_rejects_a_clip_output(photo_path, tmp_path):
    with pytest.raises(ConfigError, match=r"cannot become .*c\.mp4"):
        build_plan(photo_path, tmp_path / "c.mp4")


def test_unsupported_video_container_is_rejected(tmp_path):
    (tmp_path / "old.avi").touch()
    with pytest.raises(ConfigError, match=r"Convert .*old\.avi"):
        build_plan(tmp_path / "old.avi", tmp_path / "c.avi")


def test_fps_requires_sequence(tmp_path):
    (tmp_path / "a.mkv").touch()
    with pytest.raises(ConfigError, match="--sequence"):
        build_plan(tmp_path / "a.mkv", tmp_path / "c.mp4", fps=24)


def test_sequence_rejects_an_unnumbered_frame(photo_path, tmp_path):
    save_image(make_dark_photo(), photo_path.with_name("f1.png"))
    with pytest.raises(ConfigError, match=r"a\.png has no number"):
        build_plan(photo_path.parent, tmp_path / "out", sequence=True)
