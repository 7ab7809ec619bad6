"""The dataset of the paired objective: real pairs, well-exposed photos and HDR panoramas."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gcart_jax.arrays import get_white_level
from gcart_jax.datasets.cache import digest_files
from gcart_jax.enhancement.datasets import panoramas
from gcart_jax.enhancement.datasets.crops import CropDataset
from gcart_jax.enhancement.datasets.exposure import check_well_exposed
from gcart_jax.enhancement.datasets.pair_checks import (
    check_same_scenes,
    is_same_scene,
)
from gcart_jax.enhancement.training.camera import SceneKind
from gcart_jax.errors import DatasetError, wrap_errors
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.runtime.threads import map_in_threads

_KIND_NAMES = {
    SceneKind.PAIR: "pairs",
    SceneKind.FINISHED: "well-exposed photos",
    SceneKind.PANORAMA: "views of panoramas",
}


class Scene(NamedTuple):
    """A source file and its target, which differ only for a pair. `view` indexes a panorama."""

    kind: SceneKind
    source: Path
    target: Path
    view: int = 0


@dataclass(frozen=True, eq=False)
class PairedDataset(CropDataset):
    """Each example is a six-channel crop of a source and its target, with the scene's kind."""

    photos: Sequence[Scene]

    def check_scenes(self) -> None:
        """Raise unless each pair shows one scene and the unpaired photos are well exposed."""
        self._summaries  # noqa: B018  (It reports every unreadable file in one error.)
        rows = self._rows_by_kind.get(SceneKind.PAIR, [])
        matches = map_in_threads(
            lambda row: is_same_scene(*np.dsplit(self._get_photo(row), 2)), rows
        )
        pairs = [(self.photos[row].source, self.photos[row].target) for row in rows]
        check_same_scenes(pairs, list(matches))
        finished_rows = self._rows_by_kind.get(SceneKind.FINISHED)
        if finished_rows:
            check_well_exposed(
                lambda index: self._get_photo(finished_rows[index]),
                len(finished_rows),
                f"Unpaired photos, such as {self.photos[finished_rows[0]].source},",
                "Put pairs in low/ and high/, or train with --config lantern.",
            )

    def describe(self) -> str:
        return ", ".join(
            f"{len(rows):,} {_KIND_NAMES[kind]}" for kind, rows in self._rows_by_kind.items()
        )

    @functools.cached_property
    def fingerprint(self) -> str:
        files = sorted({file for scene in self.photos for file in (scene.source, scene.target)})
        with wrap_errors("Cannot read a photo", OSError):
            return digest_files(Path(self.config.source), files)[:16]

    @property
    def hashes(self) -> np.ndarray:
        """One row for each scene: the hashes of its input and its reference. A panorama has 0."""
        self._summaries  # noqa: B018  (It decodes every file.)
        files = [(scene.source, scene.target) for scene in self.photos]
        return np.array([[self._file_hashes.get(path, 0) for path in row] for row in files], "u8")

    def read(self, rows: np.ndarray, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the float32 crops `rows` of `epoch`, and their kinds."""
        crops, kinds = zip(
            *(self._sample_example(epoch * len(self) + int(row)) for row in rows), strict=True
        )
        return np.stack(crops), np.array(kinds, np.int32)

    @functools.cached_property
    def _rows_by_kind(self) -> dict[SceneKind, list[int]]:
        rows: dict[SceneKind, list[int]] = {}
        for row, scene in enumerate(self.photos):
            rows.setdefault(scene.kind, []).append(row)
        return dict(sorted(rows.items()))

    def _sample_example(self, example_index: int) -> tuple[np.ndarray, SceneKind]:
        # Seeding a generator would take longer than the rest of the example.
        digest = hashlib.sha256(f"{self.seed} {example_index}".encode()).digest()
        kind_draw, row_draw, *view_draws = (np.frombuffer(digest, "<u4") / 2**32).tolist()
        cumulative_weights = np.cumsum([self.config.shares[kind] for kind in self._rows_by_kind])
        kind = list(self._rows_by_kind)[
            np.searchsorted(cumulative_weights, kind_draw * cumulative_weights[-1])
        ]
        photo = self._get_photo(
            self._rows_by_kind[kind][int(row_draw * len(self._rows_by_kind[kind]))]
        )
        return _convert_to_float(self._sample_view(photo, view_draws)), kind

    def _load_photo(self, row: int) -> np.ndarray:
        kind, source, target, view = self.photos[row]
        if kind is SceneKind.PANORAMA:
            return panoramas.render_view(source, view, max(self.config.shorter_side, *self.size))
        first = self._read_file(source)
        second = first if kind is SceneKind.FINISHED else self._read_file(target)
        if first.shape != second.shape:
            raise DatasetError(f"{source} and {target} differ in shape, so they cannot be a pair.")
        dtype = max(first.dtype, second.dtype)
        return np.dstack([convert_bit_depth(first, dtype), convert_bit_depth(second, dtype)])


def _convert_to_float(pixels: np.ndarray) -> np.ndarray:
    return np.multiply(pixels, 1 / get_white_level(pixels.dtype), dtype=np.float32)
