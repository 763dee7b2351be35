import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.postgres import free_port
from tests.support import ROOT

pytest.importorskip("fastapi")
import httpx2


def wait_until(is_ready, seconds=180):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx2.TransportError):
            if found := is_ready():
                return found
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)


@contextmanager
def running(store, *settings, port=None, **environment):
    """`ktbench serve` on loopback. Yields its process and a client. It logs to server.log."""
    port = port or free_port()
    command = [
        sys.executable,
        "-m",
        "ktbench",
        "serve",
        f"store={store}",
        f"port={port}",
        *settings,
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(Path.cwd())} | environment
    with (
        Path("server.log").open("a") as log,
        subprocess.Popen(
            command, stdout=log, stderr=log, env=environment, start_new_session=True
        ) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        try:
            wait_until(lambda: process.poll() is not None or client.get("/health").is_success)
            assert process.poll() is None, Path("server.log").read_text()
            yield process, client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
