"""Taking the password out of a database's address, as soon as ktbench is given one.

All other code sees only the address that is left, so it can store, log or show that freely. The
password is held aside until the call or the command ends, and only a connection asks for it.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import PurePath
from typing import Any, ParamSpec, TypeVar
from urllib.parse import unquote

from ktbench.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")
Secrets = dict[str, str]  # by libpq's name for each: password, sslpassword, ...

# Any other database's too, as the message that refuses it would show it. A `Path` drops a slash.
SCHEME = r"(?i:\b(?:postgres[\w+]*://?|(?!https?:|s?ftp:|file:|sqlite:)[a-z][\w+]+://))"
_SECRET = r"(?i:password|sslpassword|oauth_client_secret|scram_\w+_key)"
# A password may well hold a bare @, ? or &, so only one of libpq's own names starts a parameter.
_PARAMETER = (
    rf"[?&](?=(?:{_SECRET}|user|dbname|port|options|passfile|service|replication|\w*application_name"
    r"|(?:host|ssl|gss|krb|keepalives|require|oauth_|target_|load_)\w*|\w+_timeout|client_encoding"
    r"|channel_binding|\w+_protocol_version)=)"
)
_WITHOUT_SCHEME = (
    r"(^|=)(?!mailto:)\w[\w.-]+:[^/\\\s]+@[\w.-]+(:\d+|/\w+$)"  # user:password@host/db
)
_REFERENCE = r"\$\{oc\.env:(\w+)\}"
_VARIABLE = "KTBENCH_PASSWORDS"  # a command's are in the environment, which its workers inherit
_of_this_call: ContextVar[dict[str, Secrets]] = ContextVar("passwords")


def split_address(address: str) -> tuple[str, Secrets]:
    """The address without its passwords, and those."""
    scheme, _, rest = address.partition(":/")
    start, *parameters = re.split(_PARAMETER, rest.removeprefix("/"))
    login, at, place = start.rpartition("@")
    user, _, password = login.partition(":")
    secrets = {"password": unquote(password)} if password else {}
    kept = []
    for parameter in parameters:
        name, _, value = parameter.partition("=")
        if re.fullmatch(_SECRET, name):
            secrets[name.lower()] = unquote(value)
        else:
            kept.append(parameter)
    if kept:
        place += ("&" if "?" in place else "?") + "&".join(kept)
    return f"{scheme}://{user}{at}{place}", secrets


def secrets_for(address: str) -> Secrets:
    """The passwords that were taken out of this address."""
    held = json.loads(os.environ.get(_VARIABLE, "{}")) | _of_this_call.get({})
    return held.get(_account(address), {})


def _account(address: str) -> str:
    """The user and the server, which is all that a password belongs to."""
    login = re.findall(r"(?<=://)[^/?]*|(?<=[?&])(?:user|host|port)=[^&,]*", address)
    return " ".join(login)


def _hold(address: str) -> str:
    address, secrets = split_address(address)
    if not secrets:
        return address
    if (held := _of_this_call.get(None)) is not None:
        held[_account(address)] = secrets
    else:
        held = json.loads(os.environ.get(_VARIABLE, "{}"))
        os.environ[_VARIABLE] = json.dumps(held | {_account(address): secrets})
    return address


def without_passwords(value: Any, key: object = "") -> Any:
    """A setting, an argument such as `key=value`, or a list or dict of them, with passwords held aside."""
    if isinstance(value, Mapping):
        return {name: without_passwords(each, name) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(without_passwords, value))
    if isinstance(value, PurePath) and re.match(SCHEME, value.as_posix()):
        value = value.as_posix()
    if not isinstance(value, str):
        return value
    # A query must stay as it is, and so must the address of Optuna's own storage.
    is_query = str(key).endswith("query") or re.match(r"\+*data\.query=", value)
    if is_query or re.match(r"\+*hydra\.sweeper\.", value):
        return value
    first = re.search(rf"(?:^|(?<=[=,\['\" ])|(?<=jdbc:)){SCHEME}", value)
    if first is None:
        is_libpq = re.search(r"\b(host|dbname)=", value) and re.search(r"\bpassword=", value)
        if is_libpq or re.search(_WITHOUT_SCHEME, value):
            raise InputError("Write the database's address as postgresql://USER@HOST/DB.")
        return value
    # The commas, quotes and bracket around the addresses of a list are no part of a password.
    before, rest = value[: first.start()], value[first.start() :]
    closing = ("['\"]?" if re.search("['\"]", before) else "") + (r"\]?" if "[" in before else "")
    parts = re.split(rf"""(['"]?, *['"]?(?={SCHEME})|{closing}\Z)""", rest)
    return before + "".join(_hold(part) if re.match(SCHEME, part) else part for part in parts)


def with_environment(argument: str) -> str:
    """Fill in each `${oc.env:NAME}` if that gives an address. In a file's name it is only text."""
    filled = re.sub(_REFERENCE, lambda found: os.environ.get(found[1], found[0]), argument)
    if not re.match(rf"(?!\+*hydra\.)[^=]+=['\"[]*({SCHEME}|sqlite://)", filled):
        return argument
    if unset := set(re.findall(_REFERENCE, argument)) - os.environ.keys():
        raise InputError(f"The environment variable {min(unset)} is not set.")
    return filled


def takes_addresses(function: Callable[P, R]) -> Callable[P, R]:
    """For a function of the Python interface: it gets its arguments without their passwords."""

    @wraps(function)
    def guarded(*given: P.args, **named: P.kwargs) -> R:
        token = _of_this_call.set(dict(_of_this_call.get({})))
        try:
            given, named = without_passwords(given), without_passwords(named)
            return function(*given, **named)
        finally:
            _of_this_call.reset(token)

    return guarded


@contextmanager
def passwords_of_a_command() -> Iterator[None]:
    """Forget, at the end, the passwords that were held aside within this context."""
    inherited = os.environ.get(_VARIABLE)
    try:
        yield
    finally:
        os.environ.pop(_VARIABLE, None)
        if inherited is not None:
            os.environ[_VARIABLE] = inherited
