"""The routes."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

from fastapi import Body, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from pydantic import ValidationError

from ktbench.errors import InputError, NotFound, Unavailable
from ktbench.server import schemas
from ktbench.server.class_page import ClassPage
from ktbench.server.guard import Guard, fault, logger
from ktbench.server.routing import StrictRoute
from ktbench.server.schemas import MOST_ANSWERS, MOST_ROWS, Name, Time, one_or_list
from ktbench.server.worker import Worker, stamped
from ktbench.server.xapi import Statement
from ktbench.tutor.roster import Roster
from ktbench.version import __version__

STORE_VARIABLE, TOKEN_VARIABLE = "KTBENCH_SERVED_STORE", "KTBENCH_TOKEN"
METRICS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_FAULTS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Fault, "description": "Bad input. Nothing was changed."},
    503: {"model": schemas.Fault, "description": "The database is away or busy. Try again."},
}
_HEALTH_SECONDS = 2.0
# A body of any type is taken as the body, and not as a parameter.
Answers: Any = Annotated[one_or_list(schemas.Answer, MOST_ANSWERS), Body()]
Statements: Any = Annotated[one_or_list(Statement, MOST_ANSWERS), Body()]
Items: Any = Annotated[one_or_list(schemas.Item, MOST_ROWS), Body()]
Edges: Any = Annotated[one_or_list(schemas.Edge, MOST_ROWS), Body()]


def app_of_environment() -> Guard:
    """For uvicorn, which calls it in each worker process."""
    logging.getLogger("ktbench").setLevel(logging.CRITICAL)  # its notes may name learners
    return make_app(os.environ[STORE_VARIABLE], os.environ.get(TOKEN_VARIABLE) or None)


def make_app(store: str, token: str | None = None) -> Guard:
    worker, registry = Worker(store), CollectorRegistry()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with suppress(Unavailable):
            await worker.write(_warm_up, is_slow=True)
        yield
        worker.close()

    app = FastAPI(
        title="ktbench",
        version=__version__,
        lifespan=lifespan,
        responses=_FAULTS,
        docs_url=None,  # those pages would run scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # they would hold addresses
    )
    app.router.route_class = StrictRoute
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(ValidationError)(_invalid)
    app.exception_handler(InputError)(_refused)
    app.exception_handler(Unavailable)(_unavailable)
    _add_learners(app, worker)
    _add_answers(app, worker)
    _add_course(app, worker)
    _add_operations(app, worker, registry)
    return Guard(app, token, registry)


def _warm_up(roster: Roster) -> None:
    """Compile or load the compiled code, so that no request waits for that."""
    other = Roster()
    other.record("nobody", False, "nothing")
    other.next("nobody")
    roster.next("nobody")


async def _invalid(_: Request, error: RequestValidationError | ValidationError) -> Response:
    faults = []
    for each in error.errors()[:10]:
        # FastAPI's places begin with "body" or "query".
        place = each["loc"][1:] if isinstance(error, RequestValidationError) else each["loc"]
        field = "" if each["type"] == "json_invalid" else ".".join(map(str, place))
        faults.append(f"{field or 'body'}: {each['msg'].removeprefix('Value error, ')[:300]}")
    return fault(422, "; ".join(faults))


async def _refused(_: Request, error: InputError) -> Response:
    return fault(404 if isinstance(error, NotFound) else 422, str(error))


async def _unavailable(_: Request, error: Unavailable) -> Response:
    logger.warning("%s", error)
    return fault(503, "The store is away or busy. Try again.", {"Retry-After": "1"})


def _add_answers(app: FastAPI, worker: Worker) -> None:
    @app.post("/answers", response_model=schemas.Stored)
    async def record(answers: Answers) -> Response:
        """Store one answer, or all or none of a list. It replies once they are durable."""
        stored = sum(await worker.record([vars(answer) for answer in answers]))
        return JSONResponse({"stored": stored, "duplicates": len(answers) - stored})

    @app.patch("/answers/{id:text}", status_code=204)
    async def amend(id: Name, changes: schemas.Amendment) -> None:
        """Correct an answer, as if it had been so from the start."""
        await worker.write(lambda roster: roster.amend(id, **vars(changes)))

    @app.post("/xapi/statements")
    async def record_statements(statements: Statements) -> list[str]:
        """Store the marked answers among them, withdraw the voided ones, and return their ids."""
        answers = stamped([each.answer() for each in statements if each.is_answer()])
        voided = [each.object.id for each in statements if each.is_voiding()]
        await worker.write(lambda roster: roster.record_batch(answers, voided))
        return [each.id for each in statements]

    @app.put("/xapi/statements", status_code=204)
    async def record_statement(
        statement: Statement, id: Annotated[Name, Query(alias="statementId")]
    ) -> None:
        """The same for one statement, which is how clients send one that has an id."""
        if "id" in statement.model_fields_set and statement.id != id:
            raise InputError("statementId: It is not the statement's own id.")
        await record_statements([statement.model_copy(update={"id": id})])


def _add_learners(app: FastAPI, worker: Worker) -> None:
    # FastAPI's own reading of these parameters would take as long as the choice does.
    @app.get(
        "/learners/{id:text}/next",
        response_model=schemas.Choice | None,
        openapi_extra={"parameters": schemas.Next.parameters()},
    )
    async def next_question(request: Request) -> Response:
        """The question to ask, or null."""
        given: dict[str, Any] = dict(request.path_params)
        if request.scope["query_string"]:
            query = request.query_params
            given = {**query, "item": query.getlist("item") or None, **given}
        ask = schemas.Next.model_validate(given)
        choice = await worker.read(lambda roster: roster.next(ask.id, ask.goal, ask.item, ask.time))
        return JSONResponse(choice and choice._asdict())

    @app.get("/learners/{id:text}/prediction", response_model=schemas.Prediction)
    async def predict(id: Name, item: Name, time: Time | None = None) -> Any:
        """The probability of a right answer: at `time`, or straight after their last."""
        return {
            "probability": await worker.read(lambda roster: roster.predict(id, item, None, time))
        }

    @app.get("/learners/{id:text}/mastery", response_model=list[schemas.Mastery])
    async def mastery(id: Name, time: Time | None = None) -> Any:
        """A row for each skill, or none for an unknown learner."""
        return await worker.read(
            lambda roster: roster.mastery(id, time).to_dict("records") if id in roster else []
        )

    @app.get("/learners/{id:text}/ability", response_model=schemas.Ability)
    async def ability(id: Name, time: Time | None = None) -> Any:
        """In logits, with a 90% interval."""
        return (await worker.read(lambda roster: roster.ability(id, time)))._asdict()

    @app.delete("/learners/{id:text}", status_code=204)
    async def erase(id: Name) -> None:
        """Delete all of their answers. It replies once the store's files have been rewritten."""
        await worker.read(Roster.counts)  # only the erasure itself may take long
        await worker.write(lambda roster: roster.erase(id), is_slow=True)


def _add_course(app: FastAPI, worker: Worker) -> None:
    one_page_at_a_time = asyncio.Lock()

    @app.put("/items", status_code=204)
    async def add_items(items: Items) -> None:
        """Add items, or change those with the same ids."""
        await worker.write(lambda roster: roster.add_items([vars(item) for item in items]))

    @app.delete("/items/{id:text}/answers", status_code=204)
    async def reset_item(id: Name) -> None:
        """Withdraw every answer so far to a question, as when its key was wrong."""
        await worker.write(lambda roster: roster.reset_item(id))

    @app.put("/graph", status_code=204)
    async def add_graph(edges: Edges, replace: bool = False) -> None:
        """Add prerequisites. With `replace`, drop those given before."""
        pairs = [(edge.before, edge.to) for edge in edges]
        await worker.write(lambda roster: roster.add_graph(pairs, replace=replace))

    @app.get("/calibration", response_model=list[schemas.Calibration])
    async def calibration() -> Any:
        """How the forecasts have turned out."""
        return (await worker.read(Roster.calibration)).to_dict("records")

    @app.get("/class", response_class=HTMLResponse)
    async def class_page() -> str:
        """The teacher's page."""
        async with one_page_at_a_time:
            return await asyncio.to_thread((await worker.read(ClassPage.of)).html)


def _add_operations(app: FastAPI, worker: Worker, registry: CollectorRegistry) -> None:
    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 if the store can be read, and otherwise 503. It needs no token."""
        await worker.read(Roster.counts, _HEALTH_SECONDS)
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """For Prometheus, over all the workers."""
        collected = registry
        if METRICS_VARIABLE in os.environ:
            MultiProcessCollector(collected := CollectorRegistry())
        return Response(generate_latest(collected), media_type=CONTENT_TYPE_LATEST)
