"""The first import of the process from which workers are forked. No other process imports this."""

import atexit
import gc
import signal
from importlib import import_module

from ktbench.machine import tune_process

signal.signal(signal.SIGINT, signal.SIG_IGN)  # or Ctrl-C would print where its imports had got to
tune_process()
atexit.register(gc.freeze)
import_module("ktbench.commands.pool")
import_module("ktbench.reports.run_report")
