"""How the jobs of a sweep tell the terminal of their progress, from other processes and machines.

Each job appends to a file of its own in the sweep's folder, which is all that they share. Each command
has its own subfolder for these journals, as another may be running the same sweep.
"""

import json
import logging
import re
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ktbench.commands.console import say
from ktbench.errors import InputError, RunError
from ktbench.storage.folder import RunFolder

_FOLDER = ".progress"
_STEP = re.compile(r"(\S+: )?(epoch|generation) \d+")  # how a fit's line in the log begins
_MOST_SHOWN = 6


def journals_of(sweep: Path, command_id: str) -> Path:
    return sweep / _FOLDER / command_id


@dataclass(frozen=True)
class Journal:
    """A job's file of JSON lines, each a dict of facts. The fact `line` is shown on the terminal."""

    path: Path

    @classmethod
    def of(cls, journals: Path, job: int) -> Self:
        return cls(journals / f"{job}.jsonl")

    @classmethod
    def with_fact(cls, folder: Path, name: str, value: Any) -> Self | None:
        journals = map(cls, folder.glob("*.jsonl"))
        return next((each for each in journals if each.facts().get(name) == value), None)

    def add(self, **facts: Any) -> None:
        with suppress(OSError):  # a job must not fail because its progress cannot be written
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(json.dumps(facts).encode() + b"\n")

    def say(self, line: str) -> None:
        self.add(line=line)

    def read(self, start: int = 0) -> tuple[list[dict[str, Any]], int]:
        """The complete entries from byte `start` on, and the byte at which they end."""
        entries = []
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(start)
            for line in file:
                if line.endswith(b"\n"):
                    start += len(line)
                    with suppress(ValueError):  # cut short by a kill
                        entries.append(json.loads(line))
        return entries, start

    def facts(self) -> dict[str, Any]:
        """The latest value of each fact."""
        return {name: value for entry in self.read()[0] for name, value in entry.items()}

    def fail(self, label: str, cause: str) -> RunError:
        """Mark the job as failed here and in its run folder, as its own process is gone."""
        self.fail_run(cause)
        self.add(state="failed", line=f"{self.facts().get('label', label)}: FAILED. {cause}")
        return RunError(cause)

    def fail_run(self, cause: str) -> None:
        with suppress(KeyError, InputError, OSError):  # as when it died before it wrote a record
            folder = RunFolder(Path(self.facts()["folder"]))
            with folder.claimed():
                if (record := folder.record())["status"] not in ("finished", "pruned"):
                    failed = {"status": "failed", "error": cause, "input_fault": False}
                    folder.write_record(record | failed)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Note the job's start, each epoch, and its end."""
        logger, handler = logging.getLogger("ktbench"), _Steps(self)
        self.add(state="running", step="")
        logger.addHandler(handler)
        try:
            yield
        except KeyboardInterrupt:  # the parent process records whether it failed or is requeued
            raise
        except BaseException:
            self.add(state="failed")
            raise
        finally:
            logger.removeHandler(handler)
        self.add(state="failed" if self.facts().get("has_failed") else "done")


class _Steps(logging.Handler):
    """Copies the number of each logged epoch or generation to a journal."""

    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self.journal = journal

    def emit(self, record: logging.LogRecord) -> None:
        if step := _STEP.match(record.getMessage()):
            self.journal.add(step=step[0])


class _Watcher:
    def __init__(self, folder: Path, total: int | None) -> None:
        self.folder, self.total = folder, total
        self.read_to: Counter[int] = Counter()
        self.jobs: dict[int, dict[str, Any]] = {}

    def relay(self) -> None:
        """Read the journals' new entries, and show their lines."""
        for path in self.folder.glob("*.jsonl"):
            job = int(path.stem)
            if self.jobs.get(job, {}).get("state") not in ("done", "failed"):
                entries, self.read_to[job] = Journal(path).read(self.read_to[job])
                for entry in entries:
                    self.jobs.setdefault(job, {}).update(entry)
                    if "line" in entry:
                        say(entry["line"])

    def status(self) -> str:
        counts = Counter(facts.get("state") for facts in self.jobs.values())
        steps = [
            f"[{job}] {facts['step']}".strip()
            for job, facts in sorted(self.jobs.items())
            if facts.get("state") == "running"
        ]
        started = counts["done"] + counts["failed"] + counts["running"]
        counts["waiting"] = max((self.total or 0) - started, counts["waiting"])
        parts = [
            f"{counts['done']} of {self.total} done" if self.total else f"{counts['done']} done"
        ]
        parts += [
            f"{counts[each]} {each}" for each in ("failed", "waiting", "running") if counts[each]
        ]
        shown = ", ".join(steps[:_MOST_SHOWN] + ["..."] * (len(steps) > _MOST_SHOWN))
        return "Jobs: " + ", ".join(parts) + (f": {shown}" if steps else "")

    def watch(self, stop: threading.Event) -> None:
        started, due, last = time.monotonic(), 0.0, ""
        while not stop.wait(0.5):
            self.relay()
            elapsed, status = time.monotonic() - started, self.status()
            if status != last and elapsed >= due:
                say(status)
                # Ever less often, so that a sweep of days leaves a log that can be read.
                due, last = elapsed + min(max(2, elapsed / 10), 300), status


@contextmanager
def watching(journals: Path, total: int | None) -> Iterator[None]:
    """Within this context, show each job's lines, and now and then the status of all jobs."""
    watcher, stop = _Watcher(journals, total), threading.Event()
    thread = threading.Thread(target=watcher.watch, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        watcher.relay()
    # Not reached after an interruption, when Slurm's jobs go on and still write their journals.
    shutil.rmtree(journals, ignore_errors=True)
