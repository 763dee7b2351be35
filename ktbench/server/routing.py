"""How an address is matched: an id may hold any character, and a misspelt parameter is refused."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor

from ktbench.errors import InputError, suggest


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # Starlette's `path` stops at a line break


register_url_convertor("text", _AnyText())


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        by_hand = (self.openapi_extra or {}).get("parameters", [])
        known = [each["name"] for each in by_hand if each["in"] == "query"]
        known += [each.alias for each in self.dependant.query_params]

        async def checked(request: Request) -> Response:
            for name in request.query_params if request.scope["query_string"] else ():
                if name not in known:
                    hint = suggest(name, known) if known else "It takes none."
                    raise InputError(f"{name[:50]}: The call has no such parameter. {hint}")
            return await handle(request)

        return checked
