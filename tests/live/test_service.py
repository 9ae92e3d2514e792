"""The service as its own process, over HTTP."""

import asyncio
import itertools
import resource
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pyarrow as pa
import pytest

from retrace import InputError, Workspace
from retrace.cli import main
from retrace.service import batching
from retrace.service.batching import Batcher, OverloadedError
from tests.support.live import TOKEN, as_json, running_service

TRIPS, PAYMENTS = "/v1/trips/score", "/v1/payments/score"


@pytest.fixture(scope="module")
def served(stored, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    workspace = Workspace(shutil.copytree(stored, folder / "workspace"))
    with running_service(workspace.path, folder / "log") as (client, process):
        yield client, workspace, process
    log = (folder / "log").read_text()
    assert log.startswith("Scoring for the fleet main on http://127.0.0.1:")
    assert len(log.splitlines()) == 1


def jsonable(*trips):
    return as_json(pa.Table.from_pylist(list(trips)))


def test_it_never_starts_without_a_token(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RETRACE_API_TOKEN", " ")
    assert main(["serve", "--workspace", str(tmp_path)]) == 1
    assert "Set RETRACE_API_TOKEN" in capsys.readouterr().err


def test_only_health_and_the_description_need_no_token(served):
    client, *_ = served
    paths = client.get("/openapi.json").json()["paths"]
    for path, (method,) in paths.items():
        for given in ("", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
            reply = client.request(method, path, headers={"Authorization": given})
            assert reply.status_code == (200 if path in ("/health", "/ready") else 401)


def test_the_descriptions_examples_work_without_spark(served):
    client, _, process = served
    description = client.get("/openapi.json").json()
    for path, name in ((TRIPS, "TripScore"), (PAYMENTS, "PaymentScore")):
        body = description["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        one, (batched,) = (
            client.post(path, json=it["value"]).json() for it in body["examples"].values()
        )
        assert one == batched
        assert set(description["components"]["schemas"][name]["required"]) <= set(one)
    assert not psutil.Process(process.pid).children()


def test_a_payout_can_wait_for_a_verdict(served, long_trip, copy_of):
    client, workspace, _ = served
    source, copy, other = jsonable(long_trip, copy_of(long_trip), copy_of(long_trip, "other", 2))
    client.post(TRIPS, json=source)
    assert client.post(TRIPS, json=copy | {"dry_run": True}).json()["case_id"] is None
    assert client.post(TRIPS, json=copy, params={"dry_run": True}).json()["case_id"] is None
    reply = client.post(TRIPS, json=copy).json()
    case_id = reply["case_id"]
    assert reply["case_url"].endswith(f"/review?fleet=main&case={case_id}")
    assert client.get(f"/v1/cases/{case_id}").json()["status"] == "open"
    workspace.decide(case_id, "fraud", reviewer="Ana")
    assert client.get(f"/v1/cases/{case_id}").json()["verdict"] == "fraud"
    page = client.get("/v1/verdicts").json()
    assert [(it["id"], it["verdict"]) for it in page["verdicts"]] == [("the copy", "fraud")]
    assert 'retrace_flags_total{detector="replay"} 1.0' in client.get("/metrics").text

    workspace.erase(driver=copy["driver_id"])  # The next verdict must still lie beyond the cursor.
    assert client.get(f"/v1/cases/{case_id}").status_code == 404
    while (reply := client.post(TRIPS, json=other)).status_code == 503:
        assert "shortly" in reply.text
    workspace.decide(reply.json()["case_id"], "legitimate", reviewer="Ana")
    page = client.get("/v1/verdicts", params={"cursor": page["cursor"]}).json()
    assert ([it["id"] for it in page["verdicts"]], page["has_more"]) == (["other"], False)


def test_a_bad_request_is_told_its_field(served, long_trip):
    client, (trip,) = served[0], jsonable(long_trip)
    for reply, status, named in [
        (client.post(TRIPS, content=b"{"), 400, "not JSON"),
        (client.post(TRIPS, content=b"[" * 100_000), 400, "not JSON"),
        (client.post(TRIPS, json=7), 422, "dictionary"),
        (client.post(TRIPS, json=[trip, trip | {"lon": "east"}]), 422, "Item 1, lon"),
        (client.post(TRIPS, json=[{}] * 101), 413, "at most 100 items"),
        (client.post(TRIPS, json=trip, params={"dryrun": 1}), 422, "dryrun"),
        (client.post(TRIPS, content=iter([b" " * 2**20] * 2 + [b" "])), 413, "2 MiB"),
        (client.post(PAYMENTS, json={"amount": 3}), 422, "'time'"),
        (client.get("/v1/verdicts", params={"cursor": "x"}), 422, "cursor"),
    ]:
        assert (reply.status_code, named in reply.json()["detail"]) == (status, True), reply.text


def test_a_body_past_the_limit_is_refused_before_it_is_sent(served):
    with socket.create_connection(("127.0.0.1", served[0].base_url.port)) as link:
        head = f"Host: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 900000000"
        link.sendall(f"POST {TRIPS} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert link.recv(12) == b"HTTP/1.1 413"


def test_what_was_acknowledged_survives_a_full_disk_and_a_kill(fresh, day, new_payments, tmp_path):
    workspace, acknowledged, refused = fresh(), [], threading.Event()
    sent = [(TRIPS, it, it["trip_id"]) for it in as_json(day)]
    sent += [(PAYMENTS, it, it["payment_id"]) for it in as_json(new_payments)]
    sent.sort(key=lambda each: each[2][::-1])
    count = itertools.count()

    def send(path, item, name):
        with suppress(httpx.TransportError):
            number, limits = next(count), {60: 4_096, 120: resource.RLIM_INFINITY}
            if number in limits:  # No file can grow, as on a full disk.
                limit = limits[number], resource.RLIM_INFINITY
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limit)
            if number == 250:
                process.kill()
            if (reply := client.post(path, json=item)).is_success:
                acknowledged.append((number, name))
            elif reply.status_code == 503:
                refused.set()

    with (
        running_service(workspace.path, tmp_path / "log") as (client, process),
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(send, *zip(*sent, strict=True)))
    assert refused.is_set()
    assert max(acknowledged)[0] > 200
    assert all(workspace.fleet().search(name) for _, name in acknowledged[::3] + acknowledged[-12:])
    trips = [name for _, name in acknowledged if name.startswith("T")]
    again = workspace.fleet().scan(day.filter(pa.compute.is_in(day["trip_id"], pa.array(trips))))
    assert again.stored.metadata["delivery"]["added"] == 0


def test_overload_is_refused_and_a_bad_request_fails_alone(monkeypatch):
    monkeypatch.setattr(batching, "MOST_WAITING_ITEMS", 3)
    go, scored = threading.Event(), []

    def score(items, _is_dry):
        if "bad" in items:
            raise InputError("bad")
        scored.extend(items)
        return items

    async def send():
        batcher = Batcher(score, go.wait, lambda: True)
        with monkeypatch.context() as patch, pytest.raises(OverloadedError, match="not ready"):  # noqa: PT012
            patch.setattr(batching, "LONGEST_WAIT_S", 0.01)
            await batcher.submit(["too late"], False)
        waiting = [asyncio.create_task(batcher.submit([it], False)) for it in ("a", "bad", "b")]
        await asyncio.sleep(0)
        with pytest.raises(OverloadedError, match="Too many"):
            await batcher.submit(["one more"], False)
        go.set()
        return await asyncio.gather(*waiting, return_exceptions=True)

    first, bad, last = asyncio.run(send())
    assert (first, type(bad), last, scored) == (["a"], InputError, ["b"], ["a", "b"])
