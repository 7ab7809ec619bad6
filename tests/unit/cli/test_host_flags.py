import pytest


@pytest.mark.parametrize(
    ("flags", "expected_facts"),
    [
        (["--processes=2"], ["--coordinator", "--processes", "--process_id"]),
        (["--coordinator=here", "--processes=2", "--process_id=0"], ["HOST:PORT", "'here'"]),
        (["--coordinator=localhost:1", "--processes=2", "--process_id=2"], ["--process_id", "2"]),
    ],
)
def test_invalid_host_flags_are_named_in_the_error(run_cli_expect_error, flags, expected_facts):
    message = run_cli_expect_error("train", "--config", "demo", *flags)
    for fact in expected_facts:
        assert fact in message
