"""The routes and the guard, in this process."""

import base64
import json
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.importorskip("fastapi")
import schemathesis
from hypothesis import HealthCheck, assume, given, settings
from starlette.testclient import TestClient

from ktbench import Roster, cli
from ktbench.server import worker
from ktbench.server.app import make_app
from tests.tutor.support import START, answers, assert_same, replayed

GOOD = {"id": "1", "learner": "ann", "item": "q1", "skills": ["Area"], "correct": True}
TOKEN = "a-token-of-some-length"


@contextmanager
def serving(token=None, host="localhost"):
    with TestClient(make_app("tutor.db", token), base_url=f"http://{host}") as client:
        yield client


@pytest.fixture
def client():
    with serving() as client:
        yield client


def stored():
    with Roster.open("tutor.db") as roster:
        return roster.answers()


def test_each_route_gives_what_the_roster_does(client):
    records = [each | {"time": each["time"] or START} for each in answers(80)]
    items, edges = [{"item": "q20", "skills": ["s0"], "text": "Why?"}], [{"from": "s0", "to": "s1"}]
    assert client.post("/answers", json=records[0]).json() == {"stored": 1, "duplicates": 0}
    assert client.post("/answers", json=records).json() == {"stored": 79, "duplicates": 1}
    expected = replayed(records)
    for reply in [
        client.put("/items", json=items),
        client.put("/graph", json=edges),
        client.patch("/answers/0-3", json={"correct": False, "item": "q20"}),
        client.delete("/items/q2/answers"),
        client.delete("/learners/pupil-4"),
    ]:
        assert reply.status_code == 204
    expected.add_items(items)
    expected.add_graph(edges)
    expected.amend("0-3", correct=False, item="q20")
    expected.reset_item("q2")
    expected.erase("pupil-4")
    assert_same(Roster.open("tutor.db"), expected)

    def get(what, **parameters):
        return client.get(f"/learners/pupil-1/{what}", params=parameters).json()

    later = START + 10**7
    for goal in ("practice", "placement", "review"):
        assert (
            get("next", goal=goal, time=later)
            == expected.next("pupil-1", goal, time=later)._asdict()
        )
    assert get("next", item=["q20", "q20"])["item"] == "q20"
    assert get("prediction", item="q1") == {"probability": expected.predict("pupil-1", "q1")}
    assert get("prediction", item="q1", time="now") != get("prediction", item="q1")
    assert get("mastery") == expected.mastery("pupil-1").to_dict("records")
    assert get("ability") == expected.ability("pupil-1")._asdict()
    assert client.get("/calibration").json() == expected.calibration().to_dict("records")
    assert client.get("/learners/pupil-4/mastery").json() == []
    assert client.get("/learners/pupil-4/next?goal=review").json() is None


def test_an_id_may_have_a_slash_and_an_answer_gets_the_time(client):
    client.post("/answers", json=GOOD | {"id": "a/b", "learner": "7B/é\n#1"})
    assert client.patch("/answers/a%2Fb", json={"correct": 0}).status_code == 204
    assert client.get("/learners/7B%2F%C3%A9%0A%231/mastery").json()[0]["right"] == 0
    assert stored()["time"].notna().all()


@pytest.mark.parametrize(
    ("call", "body", "status", "named"),
    [
        ("POST /answers", [GOOD | {"id": 2}, GOOD | {"correct": "yes"}], 422, "1.correct"),
        ("POST /answers", GOOD | {"learner": " "}, 422, "learner"),
        ("POST /answers", GOOD | {"learner": "\ud800"}, 422, "learner"),
        ("POST /answers", GOOD | {"item": "a\0"}, 422, "item"),
        ("POST /answers", GOOD | {"time": float("nan")}, 422, "time"),
        ("POST /answers", GOOD | {"time": 1.7e12}, 422, "time"),
        ("POST /answers", GOOD | {"skill": "Area"}, 422, "skill"),
        ("POST /answers", GOOD | {"item": None, "skills": None}, 422, "item"),
        ("POST /answers", [GOOD] * 1001, 422, "at most 1000"),
        ("POST /answers", b"{", 422, "body"),
        ("POST /answers", b"[" * 100_000, 400, "body"),
        ("POST /answers", b" " * (5 << 20), 413, "4 MiB"),
        ("POST /answers", (b" " * (1 << 20) for _ in range(5)), 413, "4 MiB"),
        ("PATCH /answers/2", {"correct": True}, 404, "id"),
        ("PATCH /answers/1", {}, 422, "correct"),
        ("PUT /items", [{"item": "a"}, {"item": "b", "difficulty": 99}], 422, "1.difficulty"),
        ("PUT /graph", [{"from": "a", "to": "b"}, {"from": "b", "to": "a"}], 422, "cycle"),
        ("PUT /graph", [{"from": "a"}], 422, "0.to"),
        ("POST /xapi/statements", {"verb": {"id": "answered"}}, 422, "actor"),
        ("GET /learners/ann/next?goal=fun", b"", 422, "goal"),
        ("GET /learners/ann/next?time=soon", b"", 422, "time"),
        ("GET /learners/ann/next?goals=review", b"", 422, "Did you mean 'goal'"),
        ("DELETE /learners/ann?dry_run=true", b"", 422, "dry_run"),
        ("GET /learners/ann/prediction", b"", 422, "item"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_field_and_changes_nothing(client, call, body, status, named):
    client.post("/answers", json=GOOD)
    content = json.dumps(body) if isinstance(body, dict | list) else body
    reply = client.request(
        *call.split(), content=content, headers={"content-type": "application/json"}
    )
    assert reply.status_code == status and named in reply.json()["detail"]
    with Roster.open("tutor.db") as roster:
        assert roster.counts() == {"answers": 1, "learners": 1, "items": 1, "skills": 1}


def statement(id, result, verb="answered", actor=None, **thing):
    return {
        "id": id,
        "actor": actor or {"mbox": "mailto:ann@example.org", "name": "Ann"},
        "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
        "object": thing or {"id": f"https://example.org/q/{id}"},
        "result": result,
        "timestamp": f"2024-03-01T09:00:0{id}Z",
    }


def test_xapi_statements_are_read_as_their_export_is(client):
    bob = {"account": {"homePage": "https://example.org", "name": "bob"}}
    statements = [
        statement("1", {"success": True}),
        statement("2", {"score": {"scaled": -1}}, actor=bob),
        statement("3", {"score": {"raw": 5, "min": 0, "max": 5}}, actor=bob),
        statement("4", {"success": True}, "completed"),
        statement("5", {"score": {"raw": 0, "max": 0}}),
        statement("6", {"success": False}),
        statement("7", {"success": False}),
    ]
    voiding = [statement(id, {}, "voided", objectType="StatementRef", id_=id) for id in "67"]
    for number, each in enumerate(voiding):
        each["object"]["id"], each["id"] = each["object"].pop("id_"), f"void {number}"
    assert client.post("/xapi/statements", json=voiding[0]).json() == [
        "void 0"
    ]  # before its target
    assert client.post("/xapi/statements", json=statements).json() == list("1234567")
    client.post("/xapi/statements", json=[voiding[1], *statements])

    Path("export.json").write_text(json.dumps(statements + voiding))
    exported = Roster()
    exported.record_log("export.json")
    assert stored()["correct"].tolist() == [True, False, True]
    assert stored().equals(exported.answers())


def test_a_long_address_is_refused_only_in_an_answer(client):
    long, good = {"object": {"id": "https://example.org/" + "a" * 500}}, {"success": True}
    batch = [statement("1", {}, "experienced") | long, statement("2", good)]
    assert client.post("/xapi/statements", json=batch).json() == ["1", "2"]
    reply = client.post("/xapi/statements", json=statement("3", good) | long)
    assert reply.status_code == 422 and "object.id" in reply.json()["detail"]
    assert stored()["id"].tolist() == ["2"]


def test_every_reply_to_an_xapi_client_has_the_version():
    with serving(TOKEN) as client:
        replies = [client.post("/xapi/statements", json=[])]
        client.headers["authorization"] = f"Bearer {TOKEN}"
        replies += [client.post("/xapi/statements", json=body) for body in ([], {})]
    assert [each.status_code for each in replies] == [401, 200, 422]
    assert [each.headers.get("x-experience-api-version") for each in replies] == ["1.0.3"] * 3


def test_a_statement_may_be_put_under_its_id(client):
    named = statement("1", {"success": True})
    nameless = {key: value for key, value in named.items() if key != "id"}
    for id, body, status in [("1", named, 204), ("2", nameless, 204), ("3", named, 422)] * 2:
        assert client.put(f"/xapi/statements?statementId={id}", json=body).status_code == status
    assert stored()["id"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "school.example"}, 403),
        ({"host": "localhost.school.example:8000"}, 403),
        ({"origin": "https://school.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"origin": "http://localhost", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "[::1]:8000"}, 200),
    ],
)
def test_another_sites_page_is_refused(client, headers, status):
    reply = client.post("/answers", json=GOOD, headers=headers)
    assert reply.status_code == status and len(stored()) == (status == 200)
    assert "access-control-allow-origin" not in reply.headers


def test_a_token_guards_all_but_health():
    basic = base64.b64encode(f"teacher:{TOKEN}".encode()).decode()
    with serving(TOKEN, "school.example") as client:
        assert client.get("/health").status_code == 200
        for path in ("/class", "/metrics", "/openapi.json", "/learners/ann/mastery"):
            for given_token in ("", "Bearer", "Bearer wrong", TOKEN, "Basic !", f"Basic {TOKEN}"):
                assert client.get(path, headers={"authorization": given_token}).status_code == 401
            for given_token in (f"Bearer {TOKEN}", f"Basic {basic}"):
                assert client.get(path, headers={"authorization": given_token}).status_code == 200


@pytest.mark.parametrize("token", ["", "short"])
def test_no_other_address_without_a_good_token(token, monkeypatch, capsys):
    monkeypatch.setenv("KTBENCH_TOKEN", token)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "")  # so that it is put back
    monkeypatch.setattr("socket.create_server", None)  # nothing may listen, even if the check fails
    assert cli.run(["serve", "host=0.0.0.0"]) == 2
    assert "KTBENCH_TOKEN" in capsys.readouterr().err


def test_a_failure_is_logged_without_its_message(client, monkeypatch, caplog):
    monkeypatch.setattr(Roster, "ability", lambda self, learner, time: {}[learner])
    assert client.get("/learners/Wilhelmina/ability").status_code == 500
    ours = [each.getMessage() for each in caplog.records if each.name.startswith("uvicorn")]
    assert "KeyError" in ours[0] and "Wilhelmina" not in ours[0]


def test_a_store_that_hangs_gives_503_and_then_recovers(client, monkeypatch):
    monkeypatch.setattr(worker, "WAIT_SECONDS", 0.2)
    other = Roster.open("tutor.db")._store
    with other.writing():
        replies = [client.post("/answers", json=GOOD | {"id": id}) for id in "12"]
    assert [each.status_code for each in replies] == [503, 503]
    monkeypatch.undo()
    assert client.post("/answers", json=GOOD | {"id": "2"}).json()["stored"] == 1


def test_requests_that_share_a_commit_each_get_their_own_count(client):
    replies = {}

    def post(count):
        batch = [GOOD | {"id": f"{count} {n}"} for n in range(count)]
        replies[count] = client.post("/answers", json=batch + batch[:1]).json()

    threads = [threading.Thread(target=post, args=[count]) for count in range(1, 9)]
    with Roster.open("tutor.db")._store.writing():
        [thread.start() for thread in threads]
        threads[0].join(0.3)
    [thread.join() for thread in threads]
    assert replies == {count: {"stored": count, "duplicates": 1} for count in range(1, 9)}


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_nothing_from_the_schema_gets_a_5xx(client, mode):
    client.post("/answers", json=answers(30))
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    statuses = set()
    for found in schema.get_all_operations():
        operation = found.ok()
        if not (operation.body or operation.path_parameters):
            continue

        @settings(max_examples=25, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            sent = case.as_transport_kwargs(base_url="http://localhost")
            assume(len(str(sent.get("params"))) < 10_000)  # the client refuses a longer address
            keys = {"method": "method", "url": "url", "params": "params", "json": "json"}
            reply = client.request(**{name: sent[key] for name, key in keys.items() if key in sent})
            assert reply.status_code < 500, reply.text
            statuses.add(reply.status_code)

        check()
    assert 422 in statuses and (200 in statuses or mode.is_negative)
    for path in ("/class", "/calibration", "/health", "/metrics"):  # on all that it has stored
        assert client.get(path).status_code == 200
