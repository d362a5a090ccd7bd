import json

import click


@click.command("schema")
@click.argument("document", type=click.Choice(["event", "asyncapi"]))
def command(document: str) -> None:
    """Print the event's JSON Schema, or the stream's AsyncAPI document."""
    from hub.stream import schema

    click.echo(json.dumps(schema.event_schema() if document == "event" else schema.asyncapi(), indent=2))
