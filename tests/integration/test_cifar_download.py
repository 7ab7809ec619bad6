"""Downloading CIFAR from both origins, against a server on the loopback interface."""

import hashlib
import logging
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets import tfds
from gcart_jax.datasets.sources import load_scoring_split, load_training_split
from gcart_jax.errors import GcartError
from tests.helpers import datasets
from tests.helpers.dataset_formats import load_both
from tests.helpers.datasets import CLASSES, make_labeled_images, pack_archive

SPLITS = {"train": make_labeled_images(25, 0), "test": make_labeled_images(6, 1)}


WRITERS = {"cifar10": datasets.write_cifar_binary, "cifar100": datasets.write_cifar100_binary}


FAILURES = ["truncated", "wrong content", "not found", "no response", "stalled", "slow"]


class OriginHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        origin_name = "hub" if "/datasets/" in self.path else "official"
        body = server.files.get(self.path)
        failure = server.failures.get(origin_name)
        server.requests.append(origin_name)
        if failure == "no response":
            server.shutdown_event.wait(20)
            return
        self.send_response(404 if body is None or failure == "not found" else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        with suppress(OSError):
            for index in range(100 if failure == "slow" else 0):
                self.wfile.write(body[index : index + 1])
                time.sleep(0.05)
            half = body[: len(body) // 2]
            self.wfile.write({None: body, "wrong content": body[::-1]}.get(failure, half))
        if failure == "stalled":
            server.shutdown_event.wait(20)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), OriginHandler) as server:
        server.files = {}
        server.failures = {}
        server.requests = []
        server.shutdown_event = threading.Event()
        host = f"http://127.0.0.1:{server.server_port}"
        for name, origin in tfds.ORIGINS.items():
            archive = pack_archive(WRITERS[name](tmp_path / name, SPLITS)).read_bytes()
            path = "/" + origin.url.rpartition("/")[2]
            digest = hashlib.sha256(archive).hexdigest()
            local_origin = origin._replace(url=host + path, size=len(archive), sha256=digest)
            monkeypatch.setitem(tfds.ORIGINS, name, local_origin)
            server.files[path] = archive
            for split in SPLITS:
                shards = sorted(datasets.write_parquet(tmp_path, SPLITS).glob(f"{split}-*"))
                table = pa.concat_tables(map(pq.read_table, shards))
                file = pa.BufferOutputStream()
                pq.write_table(table, file)
                path = f"{name}/resolve/main/{origin.hub_directory}/{split}-00000-of-00001.parquet"
                server.files[f"/datasets/uoft-cs/{path}"] = file.getvalue().to_pybytes()
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", host)
        monkeypatch.setattr(tfds, "READ_TIMEOUT_SECONDS", 1)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GCART_CACHE_DIR", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()


def assert_loads(source, name):
    split = (load_training_split if name == "train" else load_scoring_split)(DataConfig(source))
    assert_array_equal(split.pixels, SPLITS[name][0])
    assert_array_equal(split.labels, SPLITS[name][1])
    assert split.classes == CLASSES


@pytest.mark.parametrize("source", WRITERS)
def test_official_archive_is_downloaded_once_and_keeps_its_order(
    server, source, tmp_path, monkeypatch
):
    monkeypatch.setattr(logging.root, "handlers", [])
    for name in SPLITS:
        assert_loads(source, name)
    assert server.requests == ["official"]
    assert list((tmp_path / "cache" / "tfds").rglob("*.array_record*"))
    assert "tensorflow" not in sys.modules
    assert logging.root.handlers == []


@pytest.mark.parametrize(
    ("source", "failure"),
    [*(("cifar10", failure) for failure in FAILURES), ("cifar100", "not found")],
)
def test_hub_fallback_is_then_used_for_both_splits(server, source, failure):
    server.failures = {"official": failure}
    assert_loads(source, "train")
    server.failures = {}
    assert_loads(source, "test")
    assert server.requests == ["official", "hub", "hub"]


@pytest.mark.parametrize("failure", FAILURES[:4])
def test_failed_download_is_reported_and_not_cached(server, failure):
    server.failures = {"official": failure, "hub": failure}
    with pytest.raises(GcartError) as raised:
        load_both("cifar10")
    message = str(raised.value)
    assert "cifar-10-binary.tar.gz" in message
    assert "--data.source" in message
    server.failures = {}
    assert_loads("cifar10", "train")
    assert server.requests[-1] == "official"
