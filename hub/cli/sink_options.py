"""A sink's settings as options and as questions."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from hub.config import NAME, Table, expand, variables
from hub.delivery.contract import Sink
from hub.delivery.registry import make_sink
from hub.delivery.settings import is_secret
from hub.errors import ConfigError, InvalidInput
from hub.home import Home

_TAKEN = ("name", "json", "help", "replace", "no_check", "type")
_SIMPLE: dict[Any, click.ParamType[Any]] = {int: click.INT, float: click.FLOAT, bool: click.BOOL}


def pairs(words: Iterable[str]) -> dict[str, str]:
    parts = [word.partition("=") for word in words]
    if not all(key and sign for key, sign, _ in parts):
        raise click.BadParameter("Write it as KEY=VALUE.")
    return {key: value for key, _, value in parts}


def _bare(annotation: Any) -> Any:
    """Without `| None` and constraints."""
    parts = [part for part in get_args(annotation) if part is not NoneType]
    origin = get_origin(annotation)
    return (
        _bare(parts[0])
        if origin is Annotated or (origin in (Union, UnionType) and len(parts) == 1)
        else annotation
    )


def _flag(key: str) -> str:
    return f"--{'setting-' * (key in _TAKEN)}{key.replace('_', '-')}"


def _type(annotation: Any) -> click.ParamType[Any]:
    bare = _bare(annotation)
    if get_origin(bare) is Literal:
        return click.Choice(get_args(bare), case_sensitive=False)
    return _SIMPLE.get(bare, click.STRING)


def _option(kind: type[Sink], key: str) -> click.Option:
    field, flag, name = kind.model_fields[key], _flag(key), f"setting_{key}"
    bare = _bare(field.annotation)
    text = " ".join([*(field.description or "").split(), *["[required]"] * field.is_required()])
    if bare is bool:
        return click.Option(
            [f"{flag}/--without-{flag[2:]}" if field.default else flag, name],
            is_flag=True,
            default=None,
            help=text,
        )
    if (get_origin(bare) or bare) is dict:
        return click.Option(
            [flag, name],
            multiple=True,
            metavar="KEY=VALUE",
            callback=lambda *given: pairs(given[2]),
            help=text,
        )
    is_many = (get_origin(bare) or bare) in (list, set, frozenset, tuple)
    return click.Option([flag, name], type=_type(bare), multiple=is_many, help=text)


def _valid_name(_: click.Context, __: click.Parameter, name: str) -> str:
    if not NAME.fullmatch(name):
        raise click.BadParameter("Use at most 64 letters, digits, - and _.")
    return name


def sink_command(
    word: str, kind: type[Sink], name: str, action: Callable[..., None], *more: click.Option
) -> click.Command:
    """A command with an option for each setting. It calls `action` with those given, and with `more`."""

    def call(**given: Any) -> None:
        values = {key: given.pop(f"setting_{key}") for key in kind.model_fields}
        settings = {key: value for key, value in values.items() if value not in (None, (), {})}
        action(
            {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()},
            **given,
        )

    keys = sorted(kind.model_fields, key=lambda key: key in Sink.model_fields)
    naming = click.Option(
        ["--name"], default=name, show_default=True, callback=_valid_name, help="What to call it."
    )
    options: list[click.Parameter] = [naming, *(_option(kind, key) for key in keys), *more]
    return click.Command(word, callback=call, params=options, help=inspect.cleandoc(kind.__doc__ or ""))


def ask(kind: type[Sink], settings: Table) -> Table:
    """Ask for what is missing. A person who is asked anything is also offered the usual optional settings."""
    fields, is_person = kind.model_fields, sys.stdin.isatty()
    keys = [key for key, field in fields.items() if field.is_required() and key not in settings]
    if is_person and (keys or not settings):
        keys += [key for key in kind.asks if key not in settings]
    answers = dict(settings)
    for key in keys:
        field = fields[key]
        click.echo(f"\n{field.description or ''}".rstrip(), err=True)
        has_choices = isinstance(choice := _type(field.annotation), click.Choice)
        try:
            answer = click.prompt(
                key if field.is_required() or has_choices else f"{key} (optional)",
                default=None if field.is_required() else field.default if has_choices else "",
                type=choice if has_choices else None,
                hide_input=is_person and is_secret(field),
                show_default=has_choices,
                err=True,
            )
        except click.Abort:
            if is_person:
                raise
            click.echo(err=True)
            raise click.UsageError(f"Missing option '{_flag(key)}'.") from None
        click.echo(err=True, nl=not is_person)
        if answer != "":
            answers[key] = answer.strip() if isinstance(answer, str) else answer
    return answers


def build(kind: type[Sink], settings: Mapping[str, Any]) -> Sink:
    for key, field in kind.model_fields.items():
        if field.is_required() and key not in settings:
            raise click.UsageError(f"Missing option '{_flag(key)}'.")
    try:
        return make_sink(kind, expand(dict(settings), variables(Home())))
    except ConfigError as error:
        raise InvalidInput(error.cause, "See --help." if "config.toml" in error.fix else error.fix) from None
