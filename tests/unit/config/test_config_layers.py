"""A key that the user sets has an effect or is an error."""

import re
import shutil

import pytest

import gcart_jax
from gcart_jax.config.loading import find_config, load_config
from gcart_jax.config.schema import IN_MEMORY_SOURCE
from gcart_jax.errors import ConfigError

SGD = {"train.optimiser": "sgd", "train.learning_rate": 0.1}
MUON = {"train.optimiser": "muon"}


@pytest.mark.parametrize(
    ("files", "context", "key", "value"),
    [
        (["gcart"], {}, "train.momentum", 0.9),  # The default is no exception.
        (["gcart"], SGD, "train.adam_betas", [0.8, 0.9]),
        (["gcart", "fast"], {}, "train.nesterov", True),
        (["baseline", "fast"], {}, "train.adam_rate", 0.01),
        (["lantern"], {}, "train.optimiser", "muon"),
        (["cone_mit"], {}, "train.schedule_per", "step"),
        (["pretrained"], {}, "backbone.blocks", [1, 1, 1, 1]),
        (["pretrained"], {}, "backbone.kind", "resnet"),
        (["gcart"], {}, "backbone.mean", [0, 0, 0]),
        (["gcart_lut"], {}, "frontend.penalty_weight", 1),
        (["gcart_no_penalty"], {}, "frontend.penalty_points", 8),
        (["cone_joint"], {}, "frontend.stages", 2),
        (["cone_joint"], {}, "frontend.initial_gain", 1),
        (["gcart_photo"], {"train.objective": "denoising"}, "frontend.smoothness", 1),
        (["he"], {}, "transfer.freeze_frontend", True),
        (["he"], {}, "transfer.frontend", "he"),
        (["cone_frozen"], {}, "augment.consistency", 1),
        (["pretrained"], {}, "augment.crop_border", "reflect"),
        (["lantern"], {}, "data.shares", [1, 0, 0]),
        (["gcart_photo_lol"], {}, "camera.night", 0.1),
        (["gcart_photo"], {"data.shares": [0, 1, 1]}, "camera.jitter", 0.1),
        (["guard_pixels"], {}, "teacher.size", [32, 32]),
        (["guard_pixels"], {}, "teacher.mean", [0, 0, 0]),
        (["guard"], {"teacher.model": None}, "teacher.std", [1, 1, 1]),
        (["gcart"], {"data.source": IN_MEMORY_SOURCE}, "data.test_limit", 5),
        (["gcart"], {"data.source": IN_MEMORY_SOURCE}, "data.memory_gib", 1),
        (["gcart"], {}, "data.shorter_side", 400),
        (["lantern"], {}, "augment.flip", True),
    ],
)
def test_unused_key_is_rejected_from_a_flag_and_a_file(write_config, files, context, key, value):
    load_config(files, context)
    with pytest.raises(ConfigError, match=rf"^{key} (has no effect|is for) .* Remove --{key}\.$"):
        load_config(files, context | {key: value})
    path = write_config({key: value})
    with pytest.raises(ConfigError, match=rf"^{key} .* Remove it from {re.escape(str(path))}\.$"):
        load_config([*files, path], context)


def test_frontend_function_rejects_a_setting_of_the_loss():
    assert gcart_jax.frontend("cone", blocks=2).block_count == 2
    with pytest.raises(ConfigError, match=r"frontend\.stages has no effect"):
        gcart_jax.frontend("cone", stages=2)


def test_pretrained_backbone_overrides_an_earlier_architecture(write_config):
    path = write_config({"backbone.widths": [8], "backbone.blocks": [1]})
    assert load_config([path], {"backbone.pretrained": "gcart"}).backbone.pretrained == "gcart"


def test_key_that_must_match_the_transferred_frontend_is_accepted():
    keys = {"frontend.curve": "lut", "frontend.penalty_weight": 0, "transfer.frontend": "runs/lut"}
    assert load_config(["gcart"], keys).frontend.penalty_weight == 0


@pytest.mark.parametrize(
    ("files", "optimizer"),
    [(["fast"], "adam"), (["gcart", "cpu"], "sgd"), (["gcart"], "muon"), (["he"], "sgd")],
)
def test_another_optimizer_needs_its_own_rate(files, optimizer):
    with pytest.raises(ConfigError, match=rf"rate for {optimizer} with --train\.learning_rate"):
        load_config(files, {"train.optimiser": optimizer})
    config = load_config(files, {"train.optimiser": optimizer, "train.learning_rate": 0.002})
    assert (config.train.optimiser, config.train.learning_rate) == (optimizer, 0.002)


def test_rate_belongs_to_the_optimizer_that_its_file_names(write_config):
    assert load_config(["demo"], {"train.optimiser": "adamw"}).train.learning_rate == 0.01
    assert load_config([write_config({"train.learning_rate": 0.1})], MUON).train.optimiser == "muon"
    with pytest.raises(ConfigError, match=r"0\.1 is from .*my config\.yaml, for sgd"):
        load_config([write_config(SGD)], MUON)
    with pytest.raises(ConfigError, match="is from small_resnet, for adam"):
        load_config([write_config(SGD), "small_resnet"])


@pytest.mark.parametrize(
    "files",
    [
        ["fast", "baseline"],
        ["gcart", "fast", "small_resnet"],
        ["lantern", "gcart_lut"],
        ["small_resnet", "gcart", "pretrained"],
    ],
)
def test_copies_of_built_in_configs_behave_as_the_originals(files, tmp_path):
    copies = [shutil.copy(find_config(name), tmp_path) for name in files]
    assert load_config(copies) == load_config(files)


def test_edited_copy_of_a_built_in_config_is_checked(write_config):
    text = find_config("gcart").read_text().replace("histogram: soft", "histogram: hard")
    with pytest.raises(ConfigError, match=r"frontend\.bandwidth has no effect"):
        load_config([write_config(text)])
