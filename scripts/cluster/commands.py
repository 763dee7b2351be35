"""Running ktbench's commands in the background."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
SMALL = ["data.learners=60", "data.answers=30", "trainer.max_epochs=5", "trainer.patience=null"]
SMALL += ["trainer.threads=1", "trainer.accelerator=cpu"]
_PATIENCE = 1200  # seconds


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


class Train:
    """`ktbench train`, started in a folder of its own."""

    def __init__(self, folder: Path, *arguments: str, **environment: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.log = folder, folder / "output.txt"
        own = {"PYTHONPATH": ROOT, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1} | environment
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "ktbench", "train", *arguments],
                cwd=folder,
                env=os.environ | {name: str(value) for name, value in own.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A background job ignores Ctrl-C, and its children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def output(self) -> str:
        return self.log.read_text(encoding="utf-8")

    def ended(self, code: int = 0) -> str:
        """Its output, once it has ended with this exit code and no traceback."""
        try:
            self.process.wait(_PATIENCE)
        finally:
            self.stop()
            print(self.output())
        assert self.process.returncode == code and "Traceback" not in self.output()
        return self.output()

    def stop(self) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
