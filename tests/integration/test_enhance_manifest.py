"""`gcart enhance` reuses an output only if everything that determined it is unchanged."""

import errno
import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import gcart_jax
from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.photo_frontends import GCARTPhotoConfig
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.file_settings import FileSettings
from gcart_jax.enhancement.manifest import MANIFEST_NAME
from gcart_jax.enhancement.postprocess import Postprocess
from gcart_jax.errors import OutputConflictError
from tests.helpers.clips import encode_rgb_clip
from tests.helpers.photos import make_dark_photo, read_inodes, save_image

PLUGIN_SOURCE = """
from dataclasses import dataclass
import gcart_jax

class Curve(gcart_jax.GlobalCurve):
    def tone(self, fitted, values):
        return values * {gain}

@gcart_jax.register_frontend
@dataclass(frozen=True)
class Config(gcart_jax.FrontendConfig):
    kind = "manifest_test"
    def build(self):
        return Curve()
"""


@pytest.fixture
def directories(tmp_path):
    """An input directory of three numbered photos, and an output directory to create."""
    for index in (1, 3, 5):
        save_image(make_dark_photo(seed=index), tmp_path / "in" / "day" / f"{index}.png")
    return tmp_path / "in", tmp_path / "out"


def read_outputs(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("[!.]*.*")
    }


def assert_overwrite_is_required(source, target, **arguments):
    """Assert that the call is rejected, and with `overwrite` equals one into a new directory."""
    outputs = read_outputs(target)
    with pytest.raises(OutputConflictError, match="--overwrite"):
        gcart_jax.enhance_files(source, target, **arguments)
    assert read_outputs(target) == outputs
    gcart_jax.enhance_files(source, target, overwrite=True, **arguments)
    gcart_jax.enhance_files(source, target, **arguments)
    gcart_jax.enhance_files(source, target.with_name("expected"), **arguments)
    assert read_outputs(target).items() >= read_outputs(target.with_name("expected")).items()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"strength": 0.5}),
        ({}, {"exposure": 0.5}),
        ({}, {"denoise": 0}),
        ({}, {"quality": 95}),
        ({"quality": 60}, {"quality": 61}),
        ({}, {"method": "gamma_2.2"}),
        ({"method": "gamma_2.2"}, {"method": "gamma_1.5"}),
        ({}, {"sequence": True}),
        ({"sequence": True}, {"sequence": True, "fps": 24}),
    ],
    ids=str,
)
def test_changed_argument_invalidates_the_outputs(directories, before, after):
    gcart_jax.enhance_files(*directories, **before)
    assert_overwrite_is_required(*directories, **after)


def test_reference_is_identified_by_its_content(directories, tmp_path):
    reference = save_image(make_dark_photo(), tmp_path / "a.png")
    gcart_jax.enhance_files(*directories)
    assert_overwrite_is_required(*directories, same_as=reference)
    results = gcart_jax.enhance_files(*directories, same_as=reference.rename(tmp_path / "b.png"))
    assert {result.action for result in results} == {"kept"}
    save_image(make_dark_photo(seed=1), tmp_path / "b.png")
    with pytest.raises(OutputConflictError):
        gcart_jax.enhance_files(*directories, same_as=tmp_path / "b.png")


def test_unset_options_keep_the_key_of_stored_manifests():
    identity = [{"kind": "gcart_photo", "width": 32, "denoise": 1.0, "smoothness": 2.0}]
    identity += [hashlib.sha256().hexdigest(), None, ""]
    fingerprint = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    settings = FileSettings(Enhancer(GCARTPhotoConfig(), {}), Postprocess())
    assert settings.manifest_key == f"('{fingerprint}', 1.0, 0.0, False)"


def test_method_settings_change_the_fingerprint():
    enhancer = gcart_jax.load_enhancer()
    settings = [{}, {"shadows": 0.5}, {"max_gain": 2}]
    assert len({enhancer.with_settings(**values).fingerprint for values in settings}) == 3


def test_record_without_measurements_is_reused(directories):
    gcart_jax.enhance_files(*directories)
    manifest = directories[1] / MANIFEST_NAME
    records = map(json.loads, manifest.read_text().strip().splitlines())
    keys = "path", "output_digest", "key"
    manifest.write_text("\n".join(json.dumps({key: row[key] for key in keys}) for row in records))
    results = gcart_jax.enhance_files(*directories)
    assert [(result.action, result.stops) for result in results] == [("kept", None)] * 3


def assert_outputs_are_reused(run_cli, source, target, *flags, reused_count):
    """Assert that the command reports `reused_count` existing outputs, and rewrites none."""
    inodes = read_inodes(target)
    assert len(inodes) == reused_count
    assert f" {reused_count} " in run_cli("enhance", source, target, *flags)
    assert read_inodes(target).items() >= inodes.items()


def test_command_reuses_the_outputs_of_the_function(run_cli, directories):
    gcart_jax.enhance_files(*directories, strength=1, exposure=0)
    assert_outputs_are_reused(run_cli, *directories, reused_count=3)


def test_compare_flag_invalidates_the_outputs(run_cli_expect_error, directories):
    gcart_jax.enhance_files(*directories)
    assert "--overwrite" in run_cli_expect_error("enhance", *directories, "--compare")


@pytest.mark.parametrize("side", ["input", "output"])
@pytest.mark.parametrize("seed", range(3))
def test_one_changed_pixel_invalidates_an_output(directories, side, seed):
    gcart_jax.enhance_files(*directories)
    generator = np.random.default_rng(seed)
    index = generator.choice((1, 3, 5))
    path = directories[side == "output"] / "day" / f"{index}.png"
    pixels = make_dark_photo(seed=index)
    pixels.flat[generator.integers(pixels.size)] ^= 1
    status = path.stat()
    os.utime(save_image(pixels, path), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert_overwrite_is_required(*directories)


def test_changed_weights_under_the_same_name_invalidate_the_outputs(directories, tmp_path):
    enhancer = gcart_jax.load_enhancer()
    path = tmp_path / "weights.safetensors"
    path.write_bytes(enhancer.to_bytes())
    gcart_jax.enhance_files(*directories, method=path)
    variables = jax.tree.map(lambda array: np.asarray(array) * np.float32(0.9), enhancer.variables)
    path.write_bytes(replace(enhancer, variables=variables).to_bytes())
    assert_overwrite_is_required(*directories, method=path)


def test_edited_plugin_invalidates_the_outputs(
    run_cli, run_cli_expect_error, directories, tmp_path
):
    plugin = tmp_path / "plugin.py"
    command = "enhance", *directories, "--method", "manifest_test", "--plugin", plugin
    try:
        plugin.write_text(PLUGIN_SOURCE.format(gain=2))
        run_cli(*command)
        FRONTENDS.pop("manifest_test")
        plugin.write_text(PLUGIN_SOURCE.format(gain=3))
        assert "--overwrite" in run_cli_expect_error(*command)
    finally:
        FRONTENDS.pop("manifest_test", None)


@pytest.mark.parametrize("change", ["insert", "delete"])
def test_sequence_frame_depends_on_earlier_frames_only(directories, change):
    frames = directories[0] / "day"
    gcart_jax.enhance_files(*directories, sequence=True)
    save_image(make_dark_photo(seed=6), frames / "6.png")
    gcart_jax.enhance_files(*directories, sequence=True)
    if change == "insert":
        save_image(make_dark_photo(seed=2), frames / "2.png")
    else:
        (frames / "3.png").unlink()
    assert_overwrite_is_required(*directories, sequence=True)


def test_reused_clip_has_the_modification_time_of_its_input(tmp_path):

    clip = encode_rgb_clip(tmp_path / "in" / "a.mkv", [make_dark_photo()] * 2)
    os.utime(clip, (0, 1_000_000_000))
    for _ in range(2):
        gcart_jax.enhance_files(clip.parent, tmp_path / "out")
    assert (tmp_path / "out" / "a.mkv").stat().st_mtime == 1_000_000_000


def test_replaced_clip_invalidates_its_output(tmp_path):
    clip = encode_rgb_clip(tmp_path / "in" / "a.mkv", [make_dark_photo()] * 2)
    gcart_jax.enhance_files(clip.parent, tmp_path / "out")
    encode_rgb_clip(clip, [make_dark_photo(seed=1)] * 2)
    with pytest.raises(OutputConflictError, match=r"a\.mkv was made from another input"):
        gcart_jax.enhance_files(clip.parent, tmp_path / "out")


def test_manifest_is_relocatable(run_cli, directories, tmp_path):
    run_cli("enhance", *directories)
    assert tmp_path.name not in (directories[1] / MANIFEST_NAME).read_text()
    moved = [shutil.move(path, tmp_path / f"moved_{path.name}") for path in directories]
    assert_outputs_are_reused(run_cli, *moved, reused_count=3)


def test_interruption_between_record_and_rename_resumes(run_cli, directories, monkeypatch):
    rename = Path.replace

    def interrupt_second_photo(path, target):
        if target.name == "3.png":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt_second_photo)
        with pytest.raises(KeyboardInterrupt):
            gcart_jax.enhance_files(*directories, sequence=True)
    with (directories[1] / MANIFEST_NAME).open("a") as file:
        file.write('\n{"path": "trunc')
    assert_outputs_are_reused(run_cli, *directories, "--sequence", reused_count=1)
    assert_outputs_are_reused(run_cli, *directories, "--sequence", reused_count=3)


@pytest.mark.parametrize("flags", [(), ("--sequence",)])
def test_full_disk_gives_one_error_and_resumes(
    run_cli, run_cli_expect_error, directories, monkeypatch, flags
):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        message = run_cli_expect_error("enhance", *directories, *flags)
    assert f"{directories[1] / 'day' / '1.png'}: [Errno 28] No space left" in message
    assert not [path for path in directories[1].rglob("*") if path.is_file()]
    assert "Saved 3" in run_cli("enhance", *directories, *flags)
