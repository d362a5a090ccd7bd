"""Who gets in. The application runs in this process."""

import os

import httpx
import pytest

from hub.config import access_token, save_variable
from hub.daemon.pipeline import Pipeline
from hub.daemon.remote import RemoteSync
from hub.web.application import build_application
from hub.web.sessions import TICKET_SECONDS, sign_in_link

pytestmark = pytest.mark.anyio

URL = "http://127.0.0.1:3005"


def connect(memory):
    application = build_application(memory, Pipeline(memory, RemoteSync(memory.home)), "127.0.0.1")
    paths = {route.path for route in application.app.routes} | {"/anything", "/api/anything"}
    return httpx.AsyncClient(transport=httpx.ASGITransport(application), base_url=URL), paths


def bearer(credential):
    return {"authorization": f"Bearer {credential}"}


def ticket(memory):
    return sign_in_link(memory.home, URL).partition("#ticket=")[2]


async def test_every_route_but_health_and_ready_refuses_without_the_token(memory):
    client, paths = connect(memory)
    assert {"/", "/mcp", "/sse", "/metrics", "/api/note/save", "/api/session"} < paths
    token = access_token(memory.home)
    wrong = ({}, bearer(""), bearer("wrong"), bearer(token[:-1]), {"accept": "text/html"})
    for path in paths - {"/health", "/ready"}:
        for method in ("GET", "POST"):
            for headers in wrong:
                response = await client.request(method, path, headers=headers, params={"token": token})
                assert response.status_code == 401, (method, path, headers)
            for foreign in (
                {"host": "rebound.example"},
                {"origin": "http://127.0.0.1:8080"},
                {"origin": "null"},
            ):
                response = await client.request(method, path, headers=bearer(token) | foreign)
                assert response.status_code == 403, (method, path, foreign)
    assert [(await client.get(path)).status_code for path in ("/health", "/ready")] == [200, 503]


async def test_a_session_opens_only_the_dashboard_and_its_cookie_only_files(memory):
    client, paths = connect(memory)
    link = ticket(memory)
    assert (await client.get("/api/notes", headers=bearer(link))).status_code == 401
    key = (await client.post("/api/session", headers=bearer(link))).json()["key"]
    (cookie,) = client.cookies.values()
    for path in paths - {"/health", "/ready"}:
        is_file = path == "/" or path.startswith("/static/")
        for headers in ({}, bearer(cookie)):
            response = await client.get(path, headers=headers)
            assert response.status_code == (200 if is_file else 401), path
            assert "default-src 'none'" in response.headers["content-security-policy"]
    assert (await client.get("/api/notes", headers=bearer(key))).status_code == 200
    for path in ("/mcp", "/metrics", "/api/session"):
        assert (await client.post(path, headers=bearer(key))).status_code == 401
    await client.post("/api/sign-out", headers=bearer(key))
    assert (await client.get("/api/notes", headers=bearer(key))).status_code == 401


async def test_a_link_works_once_and_briefly_and_a_session_ends_with_the_token(memory):
    client, _ = connect(memory)
    late = ticket(memory)
    (file,) = (memory.home.state / "tickets").iterdir()
    os.utime(file, (0, file.stat().st_mtime - TICKET_SECONDS))
    assert (await client.post("/api/session", headers=bearer(late))).status_code == 401
    link = ticket(memory)
    session = bearer((await client.post("/api/session", headers=bearer(link))).json()["key"])
    assert (await client.post("/api/session", headers=bearer(link))).status_code == 401
    assert (
        await connect(memory)[0].get("/api/notes", headers=session)
    ).status_code == 200  # A restarted hub.
    save_variable(memory.home, "MEMSTREAM_TOKEN", "another")
    assert (await connect(memory)[0].get("/api/notes", headers=session)).status_code == 401


async def test_bad_requests_get_a_cause(memory):
    client, _ = connect(memory)
    client.headers.update(bearer(access_token(memory.home)))
    for status, cause, response in (
        (400, "`path`", await client.get("/api/note")),
        (400, "`offset`", await client.get("/api/notes?offset=-1")),
        (400, "`body`", await client.post("/api/note/save", content=b"{")),
        (400, "..", await client.post("/api/note/save", json={"path": "../x.md", "content": ""})),
        (400, "1 MiB", await client.post("/api/note/save", json={"path": "x.md", "content": "x" * 2**21})),
        (400, "not a conflict copy", await client.post("/api/note/use-copy", json={"path": "x.md"})),
        (404, "no note", await client.get("/api/note?path=x.md")),
        (503, "not connected", await client.get("/api/events")),
    ):
        assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text
    assert (await client.post("/api/note/save", content=b" " * 2**24)).status_code == 413
