"""The cores and the memory that a process may use."""

import os
import subprocess
import sys
import threading

import pytest

import ktbench
from ktbench import machine
from tests.support import TINY


def test_the_limits_of_a_container_or_of_its_parents_hold(monkeypatch, tmp_path):
    limits = {
        "job": ("max 100000", "max", "anon 1000\nfile 5"),
        "parent": ("50000 100000", "9000", "file 7000\nanon 4000"),
    }
    for group, texts in limits.items():
        (tmp_path / group).mkdir()
        for name, text in zip(("cpu.max", "memory.max", "memory.stat"), texts, strict=True):
            (tmp_path / group / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_control_groups", lambda: [tmp_path / each for each in limits])
    assert machine.available_memory() == 5000
    assert machine._allowed_cores.__wrapped__() == 1


def test_threads_work_together_keep_the_order_and_run_little_ahead(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    all_three, items = threading.Barrier(3, timeout=30), iter(range(99))

    def square(number):
        if number < 3:
            all_three.wait()
        return number**2

    squares = machine.in_threads(square, items)
    assert next(squares) == 0 and next(items) == 4
    assert list(squares) == [number**2 for number in range(1, 99) if number != 4]


def test_calls_run_together_and_the_caller_makes_those_that_no_helper_has_begun(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    both, last_is_done = threading.Barrier(2, timeout=10), threading.Event()
    caller = threading.current_thread()

    def call(number):
        if number < 2:
            both.wait()
        if number == 1:
            assert last_is_done.wait(10)  # which keeps the one helper busy
        if number == 2:
            last_is_done.set()
        return number, threading.current_thread() is caller

    assert machine.together(call, range(3)) == [(0, True), (1, False), (2, True)]


def test_a_network_trains_on_one_thread_and_leaves_torch_as_it_was(monkeypatch):
    import torch

    from ktbench.tracing.models.dkt import DKT

    seen = set()
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(DKT, "on_train_batch_start", lambda *_: seen.add(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        ktbench.train("dkt", settings=TINY["tracing"] | {"trainer.max_epochs": 1})
        assert seen == {1} and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads what GNU's OpenMP prints")
def test_the_threads_of_trees_do_not_spin():
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    shown = subprocess.run(
        [sys.executable, "-c", "import ktbench.training.trees"],
        env=environment | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "GOMP_SPINCOUNT = '0'" in shown.stderr
