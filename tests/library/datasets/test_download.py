import dataclasses
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from genepanel.datasets import DatasetUnavailableError
from genepanel.datasets.benchmarks import Source, fetch_file

CONTENT = b"hello\n"
GIT_BLOB = "ce013625030ba8dba906f756967f9e9ca394464a"  # from git hash-object


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = {"/corrupt": b"jello\n", "/cut": b"he"}.get(self.path, CONTENT)
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, cache):
    monkeypatch.setenv("GENEPANEL_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GENEPANEL_DATA", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests = 0
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        httpd.shutdown()


def make_source(server, path, hash_type="sha256"):
    sha256 = hashlib.sha256(CONTENT).hexdigest() if hash_type == "sha256" else None
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    return Source("toy", "Toy", "toy.arff", url, sha256, GIT_BLOB)


@pytest.mark.parametrize("hash_type", ["sha256", "git"])
def test_fetch_file_called_twice_downloads_once(server, hash_type):
    for _ in range(2):
        assert (
            fetch_file(make_source(server, "good", hash_type)).read_bytes() == CONTENT
        )
    assert server.requests == 1


@pytest.mark.parametrize("hash_type", ["sha256", "git"])
@pytest.mark.parametrize("path", ["missing", "corrupt", "cut"])
def test_fetch_file_failed_download_raises_and_leaves_no_file(
    server, cache, path, hash_type
):
    source = make_source(server, path, hash_type)
    with pytest.raises(DatasetUnavailableError) as exc_info:
        fetch_file(source)
    for expected in ("'toy'", source.url, str(cache / "datasets")):
        assert expected in str(exc_info.value)
    assert not list((cache / "datasets").iterdir())


@pytest.mark.parametrize("hash_type", ["sha256", "git"])
def test_fetch_file_corrupt_cache_downloads_again(server, hash_type):
    fetch_file(make_source(server, "good", hash_type)).write_bytes(b"he")
    assert fetch_file(make_source(server, "good", hash_type)).read_bytes() == CONTENT


def test_fetch_file_data_directory_set_returns_verified_local_file(
    server, tmp_path, monkeypatch
):
    monkeypatch.setenv("GENEPANEL_DATA", str(tmp_path))
    monkeypatch.setenv("GENEPANEL_OFFLINE", "1")
    source = make_source(server, "good")
    (tmp_path / source.file).write_bytes(CONTENT)
    assert fetch_file(source) == tmp_path / source.file
    with pytest.raises(DatasetUnavailableError, match=r"(?s)OFFLINE.*wrong checksum"):
        fetch_file(dataclasses.replace(source, sha256="0"))
    assert (tmp_path / source.file).read_bytes() == CONTENT
    assert server.requests == 0
