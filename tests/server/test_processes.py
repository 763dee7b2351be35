"""`ktbench serve` as users run it."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ktbench import Roster
from tests.postgres import PASSWORD_ENDS, free_port, running_server
from tests.server.support import httpx2, running, wait_until
from tests.support import ROOT
from tests.tutor.conftest import address  # noqa: F401
from tests.tutor.support import START, answers, assert_same, replayed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [
        int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]


def test_each_acknowledged_answer_counts_once_under_duplicates_and_kills(address):  # noqa: F811
    port, rng = free_port(), np.random.default_rng(0)
    records = [each | {"time": each["time"] or START} for each in answers(900)]
    acknowledged, first_times = set(), []

    def send(seed):
        """Every sender has every answer, and repeats each until it is acknowledged."""
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            for at in np.random.default_rng(seed).permutation(len(records))[:500]:
                record = records[at]
                reply = wait_until(
                    lambda: (found := client.post("/answers", json=record)).is_success and found  # noqa: B023
                )
                acknowledged.add(record["id"])
                first_times.extend([record["id"]] * reply.json()["stored"])
                wait_until(lambda: client.get(f"/learners/{record['learner']}/next"))  # noqa: B023

    def let_it_work():
        goal = min(len(acknowledged) + rng.integers(60, 120), 700)
        wait_until(lambda: len(acknowledged) >= goal)

    with ThreadPoolExecutor(3) as pool:
        with running(address, "workers=2", port=port) as (process, _):
            senders = [pool.submit(send, seed) for seed in range(3)]
            for _ in range(2):
                let_it_work()
                os.kill(rng.choice(wait_until(lambda: workers_of(process))), signal.SIGKILL)
            let_it_work()
        assert not all(
            sender.done() for sender in senders
        )  # so the last kill, of all, came mid-way
        with running(address, "workers=2", port=port) as (process, client):
            [sender.result() for sender in senders]
            roster = Roster.open(address)
            order = roster.answers()["id"].tolist()
            assert sorted(order) == sorted(acknowledged) and len(set(first_times)) == len(
                first_times
            )
            by_id = {each["id"]: each for each in records}
            expected = replayed(by_id[id] for id in order)
            assert_same(roster, expected)

            wanted = expected.mastery("pupil-1").to_dict("records")
            for stopped in workers_of(process):  # so that the other must answer
                os.kill(stopped, signal.SIGSTOP)
                url = client.base_url.join("/learners/pupil-1/mastery")
                assert httpx2.get(url, trust_env=False, timeout=60).json() == wanted
                os.kill(stopped, signal.SIGCONT)


def test_it_outlives_its_database_and_tells_no_secrets():
    token, learner = "a-token-of-some-length", "Wilhelmina"
    answer = {"id": f"{learner} 1", "learner": learner, "item": "q1", "correct": True}
    with (
        running_server() as postgres,
        running(postgres.url, KTBENCH_TOKEN=token) as (process, client),
    ):
        client.headers["authorization"] = f"Bearer {token}"
        assert client.post("/answers", json=answer).is_success
        postgres.control("--mode=immediate", "stop")
        away = [
            client.post("/answers", json=answer | {"id": "2"}),
            client.get(f"/learners/{learner}/next"),
            client.delete(f"/learners/{learner}"),
            client.get("/health"),
        ]
        postgres.control("--wait", "start")
        assert [each.status_code for each in away] == [503] * 4
        assert client.get(f"/learners/{learner}/mastery").json()[0]["answers"] == 1
        assert client.get("/class").is_success
        client.post("/answers", json=answer | {"time": learner})
        client.get(f"/{learner}")
        metrics = client.get("/metrics").text
        assert "torch" not in Path(f"/proc/{process.pid}/maps").read_text()
        process.terminate()
        assert process.wait(30) == 0
    assert 'route="/learners/{id}/next",status="503"} 1.0' in metrics
    told = metrics + Path("server.log").read_text() + "".join(each.text for each in away)
    assert not [secret for secret in (learner, token, *PASSWORD_ENDS) if secret in told]


def test_the_manuals_tutor_works_and_another_site_cannot_use_it(browser):
    page = (ROOT / "docs/tutor.md").read_text(encoding="utf-8")
    commands = [each for each in re.findall(r"```sh\n(.*?)```", page, re.S) if "curl" in each]
    with running("tutor.db") as (_, client):
        here = f"localhost:{client.base_url.port}"
        script = (
            'curl() { command curl --fail --noproxy localhost "$@"; }\n' + commands[0] + commands[1]
        )
        said = subprocess.check_output(
            ["bash", "-ec", script.replace("localhost:8000", here)], text=True
        )
        assert "“Counting”" in said and '"level":"too few answers"' in said

        client.post("/answers", json=[each | {"learner": "<b>bob</b>"} for each in answers(40)])
        tab, faults = browser.new_page(), []
        tab.on("pageerror", faults.append)
        tab.goto(f"http://{here}/class")
        assert "<b>bob</b>" in tab.inner_text("body") and not faults

        tab.goto(f"http://127.0.0.1:{client.base_url.port}/health")  # to a browser, another site
        outcomes = tab.evaluate(
            """async (site) => {
              const body = JSON.stringify({learner: "eve", item: "q", correct: true});
              const headers = {"content-type": "application/json"};
              const tried = [
                fetch(`${site}/learners/ann/mastery`),
                fetch(`${site}/answers`, {method: "POST", body, mode: "no-cors"}),
                fetch(`${site}/answers`, {method: "POST", body, headers}),
              ];
              return (await Promise.allSettled(tried)).map((each) => each.value?.ok ?? false);
            }""",
            f"http://{here}",
        )
        assert outcomes == [False] * 3 and client.get("/learners/eve/mastery").json() == []
        assert 'status="403"' in client.get("/metrics").text
