import json

import pytest


@pytest.fixture
def write_config(tmp_path):
    """Return a function that writes a mapping, a string or bytes to one config file."""

    def write(content):
        text = json.dumps(content) if isinstance(content, dict) else content
        path = tmp_path / "my config.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write
