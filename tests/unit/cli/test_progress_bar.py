"""The progress bar when tqdm is disabled."""

from functools import partial

from gcart_jax.cli import terminal


def test_disabled_bar_prints_nothing(monkeypatch, capsys):
    # TQDM_DISABLE sets this default, but is read only when tqdm is imported.
    monkeypatch.setattr(terminal, "tqdm", partial(terminal.tqdm, disable=True))
    with terminal.ProgressBar() as bar:
        for completed, title in enumerate(["Compiling", "Epoch 1/1", "Epoch 1/1"]):
            bar.show(title, completed, 2)
    assert capsys.readouterr() == ("", "")
