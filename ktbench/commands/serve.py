"""`ktbench serve`: a roster with a store, over HTTP."""

import os
import socket
from contextlib import suppress
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Annotated

from omegaconf import DictConfig
from pydantic import Field

from ktbench.commands.launch import launch, plain
from ktbench.component import checked_arguments
from ktbench.errors import InputError
from ktbench.tutor.databases import database_at
from ktbench.tutor.sql_store import SqlStore

_SHORTEST_TOKEN = 16


def main(arguments: list[str]) -> None:
    if missing := [
        name for name in ("fastapi", "uvicorn", "prometheus_client") if not find_spec(name)
    ]:
        raise InputError(
            f"The server needs {missing[0]}, which comes with ktbench's extra 'serve'."
        )
    launch("serve", _run, arguments)


def _run(config: DictConfig) -> None:
    with TemporaryDirectory(prefix="ktbench-metrics-") as folder:
        # prometheus_client reads this as it is imported. The workers add up their counts there.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        _serve(**checked_arguments(_serve, plain(config), ""))


def _serve(
    *,
    store: str,
    host: str,
    port: Annotated[int, Field(ge=1, le=65535)],
    workers: Annotated[int, Field(ge=1, le=64)],
) -> None:
    import uvicorn

    from ktbench.server.app import STORE_VARIABLE, TOKEN_VARIABLE
    from ktbench.server.guard import is_loopback

    token = os.environ.get(TOKEN_VARIABLE, "")
    if (token or not is_loopback(host)) and len(token) < _SHORTEST_TOKEN:
        raise InputError(
            f"To listen on any address but loopback, the server needs a token. A token has "
            f"{_SHORTEST_TOKEN} characters or more, in the environment variable {TOKEN_VARIABLE}, as "
            f"in: export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None

    SqlStore(database_at(store)).close()  # here a fault of the store gets one plain message
    os.environ[STORE_VARIABLE] = store
    with suppress(KeyboardInterrupt):  # which uvicorn raises again once it has stopped
        uvicorn.run(
            "ktbench.server.app:app_of_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,  # an address has a learner's id in it
            ws="none",
            proxy_headers=False,
            timeout_worker_healthcheck=60,  # a worker is silent while it imports or compiles
        )
