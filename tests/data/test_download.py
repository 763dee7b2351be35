import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from ktbench.data.download import Download
from ktbench.errors import InputError

CONTENT = b"1\n5\n1\n"
HASHES = {"set.csv": hashlib.sha256(CONTENT).hexdigest()}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KTBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("set.csv").write_bytes(CONTENT)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download(server):
    return Download("small", f"http://127.0.0.1:{server.server_port}", HASHES)


def test_downloads_once_with_a_progress_bar(server, capsys):
    assert download(server).fetch("set.csv").read_bytes() == CONTENT
    assert "100%" in capsys.readouterr().err
    Path("set.csv").unlink()
    assert download(server).fetch("set.csv") == Path("data/small/set.csv").resolve()


def test_a_wrong_download_is_discarded(server):
    Path("set.csv").write_bytes(b"something else")
    with pytest.raises(InputError, match="does not have the published SHA-256"):
        download(server).fetch("set.csv")
    assert not list(Path("data/small").iterdir())


def test_a_changed_local_file_is_refused_and_left_alone(server):
    path = download(server).fetch("set.csv")
    path.write_bytes(b"edited")
    with pytest.raises(InputError, match="is not the published file"):
        download(server).fetch("set.csv")
    assert path.read_bytes() == b"edited"


def test_with_no_network_says_where_to_get_the_file_and_where_to_put_it(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(
        InputError, match=r"from http://127\.0\.0\.1:\d+/set\.csv and put it at .*small.set\.csv"
    ):
        download(server).fetch("set.csv")
