"""The manual says only what the product does."""

import re
import runpy
import shlex
import subprocess
import textwrap
import tomllib
from pathlib import Path

import click
import pytest

from hub import plugins
from hub.cli.main import cli
from hub.config import load_config
from tests.harness import MEMSTREAM

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNS = "<!-- example: runs in the tests -->\n"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language, after=""):
    found = re.findall(rf"{after} *```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    return [textwrap.dedent(block) for block in found]


def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert page.read_text() == text, "run `make docs`"


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@each_page
def test_commands_and_their_options_exist(page):
    scripts = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|[ /])memstream ([^|&>;)\n]*)", scripts, re.MULTILINE)
    for line in lines + re.findall(r"`memstream ([^`|]*)`", page.read_text()):
        if line.startswith(("sink run", "sink add folder")):
            continue  # What follows depends on the reader's own sinks.
        words, context = shlex.split(line, comments=True), click.Context(cli)
        while isinstance(group := context.command, click.Group) and words and words[0][0].islower():
            command = group.get_command(context, words.pop(0))
            assert command, line
            context = click.Context(command, context, **command.context_settings)
        known = {
            name
            for option in context.command.get_params(context)
            for name in (*option.opts, *option.secondary_opts)
        }
        given = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert context.ignore_unknown_options or given <= known, line


@each_page
def test_settings_exist(page, user):
    for block in blocks(page, "toml"):
        if tomllib.loads(block).keys() & {"project", "mcp_servers"}:
            continue  # Another program's file.
        user.home.config.write_text(block)
        config = load_config(user.home)
        for section in ("sinks", "sources"):
            for table in getattr(config, section).values():
                if table.get("type") in plugins.installed(f"memstream.{section}"):
                    assert (
                        table.keys() - {"type"}
                        <= plugins.load(f"memstream.{section}", table["type"]).model_fields.keys()
                    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if RUNS in page.read_text()], ids=lambda page: page.name
)
def test_examples_run(page, user, tmp_path):
    environment = user.environment
    environment["PATH"] = f"{Path(MEMSTREAM).parent}:{environment['PATH']}"
    script = "\n".join(blocks(page, "sh", after=RUNS))
    done = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
