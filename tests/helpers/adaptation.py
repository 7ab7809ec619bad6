"""A narrow timm ResNet with named outputs, and photos, for `gcart adapt`."""

from gcart_jax.config.loading import load_config
from tests.helpers.datasets import CLASSES, make_labeled_images, write_class_directories
from tests.helpers.pretrained_files import write_edited_resnet

OUTPUT_NAMES = ["n00000001 fish", *CLASSES, "horse, pony"]
TINY_RECIPE = {
    "train.epochs": 2,
    "train.batch_size": 4,
    "adapt.crops_per_epoch": 8,
    "adapt.night": 0.5,
    "adapt.degraded": 0.25,
    "adapt.stages": 1,
}


def write_named_resnet(directory, **description):
    directory.mkdir()
    defaults = {
        "label_names": OUTPUT_NAMES,
        "pretrained_cfg": {"input_size": [3, 16, 16], "crop_pct": 0.9},
    }
    write_edited_resnet(directory, description=defaults | description)
    return directory


def write_photos(directory, count=20, seed=0, divisor=1):
    """Write one directory for each class. `divisor` darkens the photos."""
    pixels, labels = make_labeled_images(count, seed)
    return write_class_directories(directory, {".": (pixels // divisor, labels)})


def build_adapt_config(model, source, **overrides):
    values = {"backbone.pretrained": str(model), "data.source": str(source)}
    return load_config(["adapt"], TINY_RECIPE | values | overrides)


def list_adapt_arguments(model, source, out):
    flags = [part for key, value in TINY_RECIPE.items() for part in (f"--{key}", value)]
    return list(
        map(str, ["adapt", "--model", model, "--data.source", source, "--out", out, *flags])
    )
