import asyncio

import httpx
import httpx2
import pytest
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from hub.config import access_token
from tests.harness import Agent


@pytest.fixture
def hub(user):
    user.up()
    return user.home.load("hub")["url"], {"Authorization": f"Bearer {access_token(user.home)}"}


@pytest.mark.anyio
async def test_mcp_works_over_both_transports_with_notifications(user, hub):
    url, headers = hub
    docker = {**headers, "Host": "host.docker.internal:3005"}  # What Open WebUI sends from its container.
    async with httpx2.AsyncClient(headers=docker) as http:
        async with Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client:
            largest = '"' * 2**20
            await Agent(client).call("memory_update", path="big.md", content=largest)
            assert (await Agent(client).call("memory_get", path="big.md"))["content"] == largest
            async with (
                client.listen(resource_subscriptions=["memory:///a%20b.md"]) as changes,
                asyncio.timeout(20),
            ):
                user.write("a b.md", "from another process")
                assert (await anext(aiter(changes))).uri == "memory:///a%20b.md"
        async with Client(streamable_http_client(f"{url}/mcp", http_client=http), mode="legacy") as client:
            assert client.server_capabilities.resources.list_changed
            assert [found.name for found in (await client.list_resources()).resources] == ["a b.md", "big.md"]
    notices = asyncio.Queue()
    async with Client(
        sse_client(f"{url}/sse", headers=headers), mode="legacy", message_handler=notices.put
    ) as client:
        assert (await client.read_resource("memory:///a%20b.md")).contents[0].text == "from another process"
        await client.session.send_request(
            types.SubscribeRequest(params=types.SubscribeRequestParams(uri="memory:///a%20b.md")),
            types.EmptyResult,
        )
        user.write("a b.md", "changed")
        assert (await asyncio.wait_for(notices.get(), 20)).params.uri == "memory:///a%20b.md"


def test_the_hub_listens_on_loopback_with_a_token_of_its_own(user, hub):
    url, headers = hub
    assert url.startswith("http://127.0.0.1:")
    assert [httpx.get(url + path).status_code for path in ("/health", "/ready", "/mcp")] == [200, 200, 401]
    assert user.run("token").stdout.strip() == headers["Authorization"].split()[1]
    assert user.home.env.stat().st_mode & 0o777 == 0o600


def test_a_port_that_is_asked_for_and_busy_is_an_error(hub, make_user):
    assert (
        "Cannot listen" in make_user("other").run("up", "--port", hub[0].rpartition(":")[2], status=1).stderr
    )
