"""Score enhancers, and two published baselines, on the sets that `photo_sets` builds.

python -m benchmarks.photo_quality SETS/test --mobileie lolv1.onnx --iat IAT_enhance
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image, ImageDraw

import gcart_jax
from benchmarks.photo_sets import FRAME_LEVELS
from gcart_jax.enhancement.datasets.pairs import find_pairs
from gcart_jax.enhancement.metrics import compute_psnr
from gcart_jax.enhancement.tone_checks import compute_tone_metrics, list_failed_checks
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.listing import find_images

Method = Callable[[np.ndarray], np.ndarray]
"""Maps uint8 HWC pixels to uint8 HWC pixels."""
_PAIRED_SETS = ("lol", "mit", "lsrw", *FRAME_LEVELS)
_CROP_FRACTION = 0.04
_MAX_LIFT_CHANGE = 6
_MAX_GOOD_PHOTO_CHANGE = 10


def score_method(method: Method, sets: Path) -> dict[str, float]:
    """Return each measure by name. A fraction of photos is a percentage, and a PSNR is in dB."""
    scores = _score_night_photos(method, sets / "night")
    changes = [_measure_change(method, photo).mean() for photo in _read_photos(sets / "good")]
    scores["good_changed"] = 100 * fmean(change > _MAX_GOOD_PHOTO_CHANGE for change in changes)
    graphics = [*_read_photos(sets / "screenshots"), *_draw_graphics()]
    scores["graphics_changed"] = 100 * fmean(
        _measure_change(method, graphic).any() for graphic in graphics
    )
    lens_cap = np.random.default_rng(0).poisson(1.5, (768, 1024, 3)).astype(np.uint8)
    scores["lens_cap"] = float(method(lens_cap).mean())
    for name in _PAIRED_SETS:
        scores[name] = fmean(
            compute_psnr(method(_read_pixels(source)) / 255, _read_pixels(target) / 255)
            for source, target in find_pairs(sets / name).values()
        )
    return scores


def _score_night_photos(method: Method, directory: Path) -> dict[str, float]:
    """Run the tone checks, and compare each photo's lift with its mirror image's and a crop's."""
    passed, unstable = [], []
    for photo in _read_photos(directory):
        result = method(photo)
        passed.append(not list_failed_checks(compute_tone_metrics(photo, result)))
        top, left = (round(_CROP_FRACTION * length) for length in photo.shape[:2])
        views = np.ascontiguousarray(photo[:, ::-1]), np.ascontiguousarray(photo[top:, left:])
        lifts = np.array([method(view).mean() - view.mean() for view in views])
        unstable.append(abs(lifts - (result.mean() - photo.mean())).max() > _MAX_LIFT_CHANGE)
    return {"night_passed": 100 * fmean(passed), "night_unstable": 100 * fmean(unstable)}


def _draw_graphics() -> Iterator[np.ndarray]:
    """Yield pages of text on four backgrounds, color bars, and gray bars."""
    for paper, ink in ((255, 0), (225, 40), (32, 210), (0, 255)):
        page = Image.new("L", (850, 1100), paper)
        text = "\n".join(f"{row}: the quick brown fox jumps over the lazy dog" for row in range(40))
        ImageDraw.Draw(page).text((60, 60), text, ink, font_size=20)
        yield np.asarray(page.convert("RGB"))
    for colors in (191 * np.array(list(np.ndindex(2, 2, 2))), np.linspace([0] * 3, [255] * 3, 11)):
        yield colors.astype(np.uint8)[None].repeat(480, 0).repeat(80, 1)


def _measure_change(method: Method, photo: np.ndarray) -> np.ndarray:
    return abs(method(photo).astype(np.int16) - photo)


def _read_photos(directory: Path) -> Iterator[np.ndarray]:
    return map(_read_pixels, find_images(directory))


def load_mobileie(file: Path) -> Method:
    return _wrap_nchw_network(load_mobileie_network(file))


def load_mobileie_network(file: Path) -> Callable[[np.ndarray], np.ndarray]:
    from benchmarks.mobileie import load_mobileie_model
    from gcart_jax.compare.adapters.onnx_models import create_session

    session = create_session(load_mobileie_model(file))
    return lambda planes: session.run(None, {session.get_inputs()[0].name: planes})[0]


def load_iat(directory: Path) -> Method:
    """Load the authors' code, unchanged, with their weights for exposure correction."""
    import torch

    sys.path.insert(0, str(directory))
    network = __import__("model.IAT_main").IAT_main.IAT(type="exp").eval().requires_grad_(False)
    network.load_state_dict(torch.load(directory / "best_Epoch_exposure.pth", map_location="cpu"))
    return _wrap_nchw_network(lambda planes: network(torch.from_numpy(planes))[2].numpy())


def _wrap_nchw_network(network: Method) -> Method:
    def method(pixels: np.ndarray) -> np.ndarray:
        output = network(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 255, np.float32))
        return np.rint(255 * output[0].clip(0, 1)).astype(np.uint8).transpose(1, 2, 0)

    return method


def _read_pixels(file: Path) -> np.ndarray:
    return read_photo(file).to_srgb(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_argument = parser.add_argument
    add_argument("sets", type=Path, help="The validation or the test directory.")
    add_argument(
        "--methods", nargs="*", default=["baseline", "gamma_1.5", "lantern", "gcart_photo"]
    )
    add_argument("--mobileie", type=Path, help="MobileIE's lolv1.onnx. Needs the onnx extra.")
    add_argument("--iat", type=Path, help="IAT's directory IAT_enhance. Needs PyTorch and timm.")
    add_argument("--out", type=Path, help="A JSON file, to which each method's scores are added.")
    arguments = parser.parse_args()
    methods: dict[str, Method] = {
        name: gcart_jax.load_enhancer(name).enhance for name in arguments.methods
    }
    if arguments.mobileie:
        methods["MobileIE"] = load_mobileie(arguments.mobileie)
    if arguments.iat:
        methods["IAT"] = load_iat(arguments.iat)
    out = arguments.out
    scores = json.loads(out.read_text()) if out and out.exists() else {}
    for name, method in methods.items():
        scores[name] = {
            key: round(value, 2) for key, value in score_method(method, arguments.sets).items()
        }
        print(name, scores[name], flush=True)
        if out:
            out.write_text(json.dumps(scores, indent=1) + "\n")


if __name__ == "__main__":
    main()
