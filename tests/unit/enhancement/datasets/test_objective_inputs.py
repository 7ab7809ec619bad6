"""The crops, whole photos and scenes that the enhancers' objectives receive."""

import re

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.config.loading import load_config
from gcart_jax.enhancement.datasets.crops import CropDataset
from gcart_jax.enhancement.datasets.selection import find_holdout_pairs
from gcart_jax.enhancement.datasets.training_set import open_training_photos
from gcart_jax.enhancement.training.camera import SceneKind
from gcart_jax.errors import GcartError
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_image,
    write_pairs,
)

SIZES = [(33, 50), (50, 33), (37, 48), (48, 28), (32, 50)]


def open_photos(config_name, source, overrides=None):
    overrides = {"data.source": str(source)} | (overrides or {})
    return open_training_photos(load_config([config_name], overrides))


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"), ("input", "gt"), SIZES)


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shapes")
    for index, size in enumerate([(10, 7), (300, 40), (40, 300)]):
        save_image(make_dark_photo(*size), directory / f"{index}.png")
    return CropDataset(sorted(directory.iterdir()), PhotosConfig(size=(32, 48), shorter_side=36), 0)


def test_crops_have_configured_size_for_any_photo_shape(crops):
    assert crops.read(np.arange(3), 0).shape == (3, 32, 48, 3)


def test_crops_are_deterministic_within_epoch(crops):
    assert_array_equal(crops.read(np.arange(3), 0), crops.read(np.arange(3), 0))


def test_crops_differ_between_epochs(crops):
    assert (crops.read(np.arange(3), 0)[2] != crops.read(np.arange(3), 1)[2]).any()


@pytest.mark.parametrize("config_name", ["cone_mit", "cone_lsrw"])
def test_paper_configs_pad_unchanged_photos_to_two_shapes(config_name, pairs):
    photos = open_photos(config_name, pairs)
    batches = [photos.read(np.array([row]), epoch=0) for row in range(len(SIZES))]
    assert {batch.pixels.shape[1:3] for batch in batches} == {(37, 50), (50, 33)}
    for batch, path, (height, width) in zip(batches, photos.photos, SIZES, strict=True):
        assert_array_equal(batch.pixels[0, :height, :width], open_image(path))
        assert batch.mask[0, :height, :width].sum() == batch.mask.sum() == height * width


def test_lsrw_config_does_not_resize_960_by_720_photo(tmp_path):
    path = save_image(make_dark_photo(720, 960), tmp_path / "photo.png", compress_level=1)
    assert_array_equal(open_photos("cone_lsrw", tmp_path).read([0], 0).pixels[0], open_image(path))


def test_batches_of_several_photos_share_one_shape(pairs):
    photos = open_photos("cone_mit", pairs, {"train.batch_size": 2})
    assert {photos.read(rows, 0).mask.shape for rows in ([0, 1], [3, 1])} == {(2, 50, 50)}


def test_whole_photo_under_16_pixels_is_rejected(tmp_path):
    save_image(make_dark_photo(8, 40), tmp_path / "strip.png")
    with pytest.raises(GcartError, match=r"strip\.png.*40x8"):
        open_photos("cone_mit", tmp_path).read([0], 0)


def test_paired_training_excludes_holdout(pairs):
    scenes = open_photos("gcart_photo_lol", pairs, {"data.holdout": 2})
    assert list(find_holdout_pairs(scenes.config)) == ["0", "2"]
    assert [photo.target.stem for photo in scenes.photos] == ["1", "3", "4"]


def test_holdout_is_four_blocks_of_consecutive_pairs(tmp_path):
    for index in range(20):
        for subdirectory in ("low", "high"):
            save_image(make_dark_photo(2, 2), tmp_path / subdirectory / f"{index:02}.png")
    names = find_holdout_pairs(PhotosConfig(str(tmp_path), holdout=8))
    assert list(map(int, names)) == [0, 1, 5, 6, 10, 11, 15, 16]


@pytest.mark.parametrize("config_name", ["cone_mit_short", "gcart_photo_mit"])
def test_training_excludes_copies_of_test_photos(config_name, pairs, tmp_path):
    for subdirectory in ("input", "gt"):
        save_image(open_image(pairs / subdirectory / "3.png"), tmp_path / subdirectory / "copy.bmp")
    photos = open_photos(config_name, pairs, {"data.test_source": str(tmp_path)}).photos
    assert [getattr(photo, "source", photo).stem for photo in photos] == ["0", "1", "2", "4"]


@pytest.mark.parametrize("config_name", ["cone_mit_short", "gcart_photo_mit"])
def test_test_source_with_every_training_photo_is_rejected(config_name, pairs):
    with pytest.raises(GcartError, match=r"(?i)(every|all) .*data\.test_source"):
        open_photos(config_name, pairs, {"data.test_source": str(pairs)})


@pytest.fixture(scope="module")
def mixed_scenes(tmp_path_factory):
    """Three pairs, one well-exposed photo, and a panorama with a bright blue sky."""
    directory = tmp_path_factory.mktemp("mixed")
    write_pairs(directory / "camera")
    save_image(convert_to_uint8(make_scene()), directory / "album" / "a.jpg")
    bgr = np.float32(
        make_scene(64, 128) * np.geomspace(50, 0.02, 64).reshape(-1, 1, 1) * [1, 1, 0.2]
    )
    cv2.imwrite(str(directory / "sky.hdr"), bgr)
    return open_photos("gcart_photo", directory)


@pytest.fixture(scope="module")
def mixed_batch(mixed_scenes):
    return mixed_scenes.read(np.arange(300), 0)


def test_description_counts_each_scene_kind(mixed_scenes):
    assert re.fullmatch(r"3 pairs, 1 .*photos?, 32 .*panorama.*", mixed_scenes.describe())


def test_scene_kinds_are_sampled_in_configured_proportions(mixed_scenes, mixed_batch):
    _, kinds = mixed_batch
    assert_allclose(np.bincount(kinds) / 300, mixed_scenes.config.shares, atol=0.07)


@pytest.fixture(scope="module")
def panorama_views(mixed_batch):
    scenes, kinds = mixed_batch
    return scenes[kinds == SceneKind.PANORAMA]


def test_panorama_view_exceeds_white_but_its_reference_does_not(panorama_views):
    assert panorama_views[..., :3].max() > 1 >= panorama_views[..., 3:].max()


def test_panorama_views_are_upright(panorama_views):
    assert panorama_views[:, :8, :, :3].mean() > panorama_views[:, -8:, :, :3].mean()


def test_panorama_views_are_in_rgb_order(panorama_views):
    assert panorama_views[..., 2].mean() > 1.5 * panorama_views[..., 0].mean()


def test_pair_crops_are_aligned(mixed_batch):
    scenes, kinds = mixed_batch
    pair_crops = scenes[kinds == SceneKind.PAIR]
    assert_allclose(pair_crops[..., :3], 0.12 * pair_crops[..., 3:], atol=0.04)


def test_dark_photos_without_references_are_rejected(tmp_path):
    with pytest.raises(GcartError, match=r"well.exposed"):
        open_photos("gcart_photo", write_pairs(tmp_path) / "low")


def test_invalid_panorama_is_rejected(tmp_path):
    (tmp_path / "a.hdr").write_bytes(b"no panorama")
    with pytest.raises(GcartError, match=r"a\.hdr.*Radiance"):
        open_photos("gcart_photo", tmp_path)


def test_pair_with_different_shapes_is_rejected(tmp_path):
    save_image(make_dark_photo(40, 80), write_pairs(tmp_path) / "low" / "0.png")
    with pytest.raises(GcartError, match=r"low/0\.png.*high/0\.png") as error:
        open_photos("gcart_photo", tmp_path)
    assert re.search("shape|aspect", str(error.value).replace(str(tmp_path), ""))
