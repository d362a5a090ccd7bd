import asyncio

import pytest
from nats.js.client import JetStreamContext

from hub.delivery.records import load_keys
from hub.stream.broker import Broker


@pytest.mark.anyio
async def test_keys_are_loaded_even_when_the_answer_about_them_overtakes_them(nats_server, monkeypatch):
    async with Broker(nats_server.url).connect() as client:
        bucket = await client.jetstream().create_key_value(bucket="records")
        for key in ("a.1", "a.2", "a.3", "b.1"):
            await bucket.put(key, key.encode())
        await bucket.delete("a.3")
        monkeypatch.setattr(JetStreamContext.PushSubscription, "delivered", 0)
        for _ in range(10):
            assert await load_keys(bucket, "a.*") == {"a.1": b"a.1", "a.2": b"a.2"}
        assert await load_keys(bucket, "c.*") == {}
        async with asyncio.timeout(5):  # Well before the server would remove them itself.
            while (await client.jetstream().stream_info("KV_records")).state.consumer_count:
                await asyncio.sleep(0.02)
