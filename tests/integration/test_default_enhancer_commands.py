"""The controls of `gcart enhance`, and `gcart eval` on photos without references."""

import json
import re

import skimage.data
from numpy.testing import assert_array_equal

import gcart_jax
from tests.helpers.photos import make_dark_photo, open_image, save_image, write_pairs


def test_enhance_reports_unchanged_and_skipped_files(run_cli, tmp_path):
    save_image(skimage.data.astronaut(), tmp_path / "in" / "good.png")
    save_image(make_dark_photo(), tmp_path / "in" / "dark.png")
    (tmp_path / "in" / "clip.avi").write_bytes(b"a video")
    output = run_cli("enhance", tmp_path / "in", tmp_path / "out").replace(str(tmp_path), "")
    assert re.search(r"\b1\b.*unchanged", output)
    assert re.search(r"\b1\b.*clip\.avi", output)


def test_enhance_applies_exposure_and_denoise_flags(run_cli, tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "dark.png")
    run_cli("enhance", source, tmp_path / "result.png", "--exposure", "-0.5", "--denoise", 0)
    expected = gcart_jax.enhance(make_dark_photo(), exposure=-0.5, denoise=0)
    assert_array_equal(open_image(tmp_path / "result.png"), expected)


def test_enhance_reports_invalid_control_in_one_line(run_cli_expect_error, tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "dark.png")
    message = run_cli_expect_error("enhance", source, tmp_path / "result.png", "--exposure", "nan")
    assert re.search(r"exposure.*-3.*3", message)


def test_eval_runs_tone_checks_without_references(run_cli, tmp_path):
    photo_directory = write_pairs(tmp_path / "pairs") / "low"
    result_path = tmp_path / "result.json"
    output = run_cli(
        "eval", "--method", "baseline", "--data.source", photo_directory, "--out", result_path
    )
    assert "all four" in output
    result = json.loads(result_path.read_text())
    assert (result["suite"], result["count"], result["passed"]) == ("tone", 3, 0)
    assert result["checks"] == {"black": 100, "shadow_colour": 100, "subject": 0, "lift": 0}


def test_eval_rejects_directory_with_nested_pairs(run_cli_expect_error, tmp_path):
    write_pairs(tmp_path / "all" / "nested")
    message = run_cli_expect_error("eval", "--method", "he", "--data.source", tmp_path / "all")
    assert "nested/low" in message
    assert "--data.source" in message


def test_eval_rejects_enhancer_outputs_as_references(run_cli, run_cli_expect_error, tmp_path):
    photo_directory = save_image(make_dark_photo(), tmp_path / "holiday" / "a.png").parent
    run_cli("enhance", photo_directory, tmp_path / "holiday-bright")
    (tmp_path / "holiday-bright" / ".gcart-output").unlink()
    message = run_cli_expect_error("eval", "--method", "gcart_photo", "--data.source", tmp_path)
    assert str(tmp_path / "holiday-bright" / "a.png") in message


def test_eval_skips_enhancer_outputs_among_inputs(run_cli, tmp_path):
    photo_directory = save_image(make_dark_photo(), tmp_path / "holiday" / "a.png").parent
    run_cli("enhance", photo_directory, photo_directory / "done")
    output = run_cli("eval", "--method", "gcart_photo", "--data.source", photo_directory)
    assert "done" not in output
