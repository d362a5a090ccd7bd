"""How many nodes of a cluster hold a copy. In `config.toml`, 0 stands for the default."""

from nats.aio.client import Client
from nats.js import JetStreamContext


def default_replicas(client: Client) -> int:
    return 3 if client._server_info.get("cluster") else 1  # nats-py has no public way to ask.


async def replicate(js: JetStreamContext, stream: str, replicas: int) -> None:
    """Apply the user's setting to a stream that exists. With no setting, it stays as its operator left it."""
    if replicas and (config := (await js.stream_info(stream)).config).num_replicas != replicas:
        await js.update_stream(config, num_replicas=replicas)
