"""Labels contain no local paths."""

from types import SimpleNamespace

import pytest

from gcart_jax.reports.enhancers import group_enhancer_results
from gcart_jax.reports.labels import remove_directories


@pytest.mark.parametrize("path", ["/home/me/x", "~/me/x", "../../me/x", "C:\\Users\\me\\x"])
def test_local_directories_are_removed(path):
    assert remove_directories([path, "runs/x", 2]) == ["x", "runs/x", 2]


def test_enhancer_labels_contain_no_local_paths():
    runs = [
        SimpleNamespace(
            run=SimpleNamespace(config=SimpleNamespace(name="guard", seed=1)),
            final_results=[{"data": {"fingerprint": "0"}}],
            settings=(("name", "guard"), ("teacher.model", teacher)),
        )
        for teacher in ("/home/a/net", "/home/b/net", "timm/resnet18")
    ]
    (methods,) = group_enhancer_results(runs)
    assert [label.partition("=")[2] for label in methods] == ["net", "net (2)", "timm/resnet18"]
