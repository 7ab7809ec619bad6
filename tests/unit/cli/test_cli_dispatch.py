"""Flag parsing, --help, and the one-line error rule."""

import pytest

from gcart_jax.cli.main import main
from gcart_jax.config.loading import load_config
from gcart_jax.config.reference import list_settings
from gcart_jax.errors import ConfigError


@pytest.fixture
def parse_train_config(monkeypatch, run_cli_expect_error):
    """Return a function that gives the config that `gcart train` builds, without training."""

    def parse(*arguments):
        configs = []

        def record_config(*files, **options):
            configs.append(load_config(*files, **options))
            raise ConfigError("Stopped before training.")

        monkeypatch.setattr("gcart_jax.cli.train.load_config", record_config)
        assert run_cli_expect_error("train", *arguments) == "error: Stopped before training."
        return configs[0]

    return parse


def read_help(capsys, *arguments):
    with pytest.raises(SystemExit) as raised:
        main([*arguments, "--help"])
    assert raised.value.code == 0
    return capsys.readouterr().out


def test_flags_override_files_from_any_position(parse_train_config, tmp_path):
    later_file = tmp_path / "later.yaml"
    later_file.write_text("seed: 1\ntrain: {epochs: 7}")
    config = parse_train_config("--seed=5", "--config", "gcart", "--config", later_file)
    assert (config.seed, config.train.epochs, config.train.batch_size) == (5, 7, 1024)


def test_flags_of_another_task_and_frontend_are_accepted(parse_train_config):
    config = parse_train_config("--config", "cone", "--frontend.stages=2", "--data.crops", "7")
    assert (config.frontend.stages, config.data.crops) == (2, 7)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--config", "nope"], "neither a file nor a built-in config"),
        (["--config", "demo", "--train.epoch", "3"], "--train.epochs"),
        (["--config", "demo", "--shorter_side", "3"], "--data.shorter_side"),
        (["--config", "demo", "--seed", "x"], "seed must be an integer"),
        ([], "--config"),
    ],
)
def test_invalid_train_flag_prints_one_error_line(run_cli_expect_error, arguments, expected):
    assert expected in run_cli_expect_error("train", *arguments)


def test_all_unused_keys_are_reported_in_one_line(run_cli_expect_error):
    message = run_cli_expect_error(
        "train", "--config=demo", "--train.momentum=0.5", "--train.head_rate=1"
    )
    assert "train.momentum has no effect unless train.optimiser is sgd or muon" in message
    assert "Remove --train.head_rate." in message


def test_plugin_error_names_the_file_and_line(run_cli_expect_error, tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text("import gcart_jax\n\ngcart_jax.register_suite('camera', {'a': (max, [1])})")
    message = run_cli_expect_error("eval", "--plugin", plugin)
    assert "mine.py, line 3 failed: ConfigError: The suite camera is built in" in message


def test_train_help_lists_every_config_key(capsys):
    words = read_help(capsys, "train").split()
    assert {f"--{setting.key}" for setting in list_settings()} <= set(words)


@pytest.mark.parametrize(
    "command", ["train", "eval", "compare", "sweep", "report", "enhance", "predict", "export"]
)
def test_every_command_has_help(capsys, command):
    assert command in read_help(capsys).split()
    assert "--plugin" in read_help(capsys, command)
