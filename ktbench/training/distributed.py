"""Fitting on several devices or nodes, in processes that Lightning spawns and joins."""

import logging
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from typing import Any

from pytorch_lightning.strategies import DDPStrategy
from torch import distributed
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from ktbench.errors import InputError, RunError

NOISY_LOGGERS = {
    "pytorch_lightning": logging.WARNING,
    "lightning_fabric": logging.WARNING,
    "torch.multiprocessing.spawn": logging.ERROR,  # warns of each process that it ends
}


def hide_notices() -> None:
    """Lightning's own notices repeat what we report."""
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    for name, level in NOISY_LOGGERS.items():
        logging.getLogger(name).setLevel(level)


class SpawnedDDP(DDPStrategy):
    """Lightning's `ddp_spawn`. Its plain `ddp` would start the whole command or sweep again.

    `launching` is for the process that calls `trainer.fit`. The other methods run in those it spawns.
    """

    def __init__(self) -> None:
        super().__init__(start_method="spawn", find_unused_parameters=True)

    @contextmanager
    def launching(self, fit_id: object) -> Iterator[None]:
        """Show the processes' log here, restate their faults, and leave none of them running.

        Every node must give the same `fit_id`.
        """
        self.fit_id = fit_id
        receiver, sender = multiprocessing.Pipe(duplex=False)
        self.log_sender: Any = sender
        relay = threading.Thread(target=_relay_log, args=(receiver,), daemon=True)
        relay.start()
        other_children = set(multiprocessing.active_children())
        with ExitStack() as stack:
            # Lightning leaves its port in the environment, and after Ctrl-C ignores the next one.
            for name in {"MASTER_PORT", "TORCH_CPP_LOG_LEVEL"} - os.environ.keys():
                stack.callback(os.environ.pop, name, None)
            if threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
            # torch would warn on each device that it looked for unused weights.
            os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
            try:
                with _restating_faults():
                    yield
            finally:
                for process in set(multiprocessing.active_children()) - other_children:
                    process.kill()
                    process.join()
                self.log_sender.close()
                relay.join()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        hide_notices()  # on arriving in a spawned process, as some notices come before any hook

    def setup_environment(self) -> None:
        logger = logging.getLogger("ktbench")
        logger.setLevel(logging.INFO)
        handler = _LogSender(self.log_sender) if self.local_rank == 0 else logging.NullHandler()
        logger.handlers, logger.propagate = [handler], False
        super().setup_environment()

    def setup_distributed(self) -> None:
        assert self.cluster_environment is not None
        if self.node_rank == self.local_rank == 0 and sys.platform != "win32":
            # torch would listen on every interface. It takes over a store that is open on one.
            host, port = self.cluster_environment.main_address, self.cluster_environment.main_port
            listening = socket.create_server((host, port)).detach()
            self.store = distributed.TCPStore(
                host,
                port,
                is_master=True,
                multi_tenant=True,
                master_listen_fd=listening,
                use_libuv=False,  # with which torch 2.6 takes no open socket
            )
        super().setup_distributed()
        fit_ids = [None] * self.world_size
        distributed.all_gather_object(fit_ids, self.fit_id)
        if any(each != self.fit_id for each in fit_ids):
            raise InputError(
                "The nodes differ in their settings, their data or their checkpoints. Run the same "
                "command on each. To resume, each needs node 0's run folder, or a copy at that path."
            )

    def on_train_start(self) -> None:
        # Lightning and torch would turn these signals into exit code 0, and then wait for a result.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        parent = multiprocessing.parent_process()
        if parent and not parent.is_alive():  # the run folder is no longer locked
            sys.exit(1)

    def save_checkpoint(self, checkpoint: Any, filepath: Any, storage_options: Any = None) -> None:
        """On every node, and not only the first, as each reads its results from the checkpoint."""
        if self.local_rank == 0:
            self.checkpoint_io.save_checkpoint(checkpoint, filepath, storage_options)


class _LogSender(QueueHandler):
    queue: Any  # one end of a pipe

    def enqueue(self, record: logging.LogRecord) -> None:
        self.queue.send(record)


def _relay_log(receiver: Connection) -> None:
    with receiver, suppress(EOFError, OSError):
        while True:
            record = receiver.recv()
            logger = logging.getLogger(record.name)
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)


@contextmanager
def _restating_faults() -> Iterator[None]:
    """Turn the faults that are no bug into one message. torch passes on only a traceback's text."""
    try:
        yield
    except ProcessExitedException as error:
        how = f"ended with exit code {error.exit_code}"
        if error.signal_name:
            how = f"was killed with {error.signal_name}"
        raise RunError(f"The process of device {error.error_index} {how}.") from error
    except ProcessRaisedException as error:
        # The error's own line is the first after the last frame of the traceback.
        lines = error.msg.rpartition('\n  File "')[2].splitlines()[1:]
        kind, _, message = " ".join(each for each in lines if each[:1] != " ").partition(": ")
        if kind.startswith("ktbench."):
            raise (InputError if kind.endswith("InputError") else RunError)(message) from error
        if kind.startswith("torch.distributed.Dist") or "gloo/transport" in message:
            raise RunError(
                f"Another process or node has ended, or cannot be reached: {message}"
            ) from error
        raise RuntimeError(f"{kind}: {message}") from error
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        if "pickle" not in str(error) and "local object" not in str(error):
            raise
        raise InputError(
            f"For several devices, the model and its batches must pickle: {error}"
        ) from error
