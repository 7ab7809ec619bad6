"""The docs' tables of the front-ends' costs and of the enhancers' scores."""

import json

from gcart_jax.config.methods import build_frontend_config
from gcart_jax.reports.costs import count_flops, count_parameters
from gcart_jax.reports.document import Table
from reproduce.enhancers import METHODS, SPLITS, get_record_path
from reproduce.records import RESULTS_ROOT

_CLASSIFIER_FRONTENDS = (
    *("gcart", "mini_zero_dce", "mini_zero_dce_pp", "he", "gamma_2.2", "clahe"),
    *("gcart_lut", "gcart_levels", "gcart_plus"),
)
_PHOTO_MEASURES = {
    "night_passed": "Night photos that pass the tone checks, %",
    "night_unstable": "Night photos whose lift is unstable, %",
    "good_changed": "Good photos that move by over 10 levels, %",
    "graphics_changed": "Screenshots, pages and bars that change, %",
    "lens_cap": "A lens cap's mean level, from 1.5",
    "lol": "LOL, dB",
    "mit": "MIT, dB",
    "lsrw": "LSRW, dB",
    "dark": "Dark frames, dB",
    "dim": "Dim frames, dB",
    "bright": "Bright frames, dB",
}


def build_cost_table() -> Table:
    rows = []
    for name in _CLASSIFIER_FRONTENDS:
        frontend = build_frontend_config(name).build()
        rows.append([name, f"{count_parameters(frontend):,}", f"{count_flops(frontend):,}"])
    return Table(["Method", "Parameters", "FLOPs at 32x32"], rows)


def build_enhancer_table() -> Table:
    rows = []
    for name in METHODS:
        label = "The input" if name == "baseline" else name
        row = [label, f"{count_parameters(build_frontend_config(name).build()):,}"]
        for split in SPLITS:
            result = json.loads(get_record_path(name, split).read_bytes())
            row += [f"{result['psnr']:.2f}", f"{result['ssim']:.3f}"]
        rows.append(row)
    titles = [f"{split.capitalize()} {metric}" for split in SPLITS for metric in ("PSNR", "SSIM")]
    return Table(["Method", "Parameters", *titles], rows)


def build_photo_table() -> Table:
    """Tabulate the scores that `benchmarks.photo_quality` recorded, with a column per method."""
    scores = json.loads((RESULTS_ROOT / "photos.json").read_bytes())
    rows = [
        [title, *(f"{method_scores[key]:.1f}" for method_scores in scores.values())]
        for key, title in _PHOTO_MEASURES.items()
    ]
    return Table(
        [
            "Measure",
            *(
                "The input" if name == "baseline" else name.removesuffix(".safetensors")
                for name in scores
            ),
        ],
        rows,
    )
