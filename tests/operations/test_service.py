"""The files are read back and their command is run. No service manager is involved."""

import plistlib
import shlex
import subprocess
from pathlib import Path

from tests.harness import eventually


def test_the_unit_starts_a_hub_and_agrees_with_the_agent(make_user):
    user = make_user('my "home" 100% $HOME')
    user.configure(ask={"provider": "openai", "api_key": "${ASK_KEY}"})
    user.extra_environment = {"ASK_KEY": "only-in-the-shell"}
    results = [
        user.json("service", "install", "--manager", name, "--port", 0) for name in ("systemd", "launchd")
    ]
    unit, agent = (Path(result["path"]) for result in results)
    assert (unit.parent, agent.parent) == (
        Path.home() / ".config/systemd/user",
        Path.home() / "Library/LaunchAgents",
    )
    assert results[0]["unseen_variables"] == ["ASK_KEY"]
    assert "only-in-the-shell" not in unit.read_text() + agent.read_text()

    settings = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    assert "100%% $HOME" in settings["Environment"]
    command = shlex.split(settings["ExecStart"])
    environment = dict(word.split("=", 1) for word in shlex.split(settings["Environment"].replace("%%", "%")))
    plist = plistlib.loads(agent.read_bytes())
    assert (plist["ProgramArguments"], plist["EnvironmentVariables"]) == (command, environment)

    environment |= {"HOME": str(Path.home()), "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(command, env=environment, cwd="/", stdout=subprocess.DEVNULL) as hub:
        try:
            eventually(lambda: user.home.load("hub").get("connected"))
        finally:
            user.down()
    assert hub.returncode == 0  # So neither manager undoes `memstream down`.

    assert user.json("service", "uninstall", "--manager", "systemd")["removed"]
    unit.open("x").close()
    assert "did not write" in user.run("service", "install", "--manager", "systemd", status=1).stderr
