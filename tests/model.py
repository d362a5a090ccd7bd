"""The real embedding model, downloaded once into `.cache`, as a user's first `reindex` would; and scoring."""

import json
import os
import subprocess
from pathlib import Path

from hub.home import Home
from hub.recall.model import Model, Settings
from tests.harness import MEMSTREAM


def folder():
    """For `model` under `[search]`."""
    home = Home(Path(__file__).parents[1] / ".cache" / "model")
    model = Model(home, Settings())
    if not model.weights():
        online = {**os.environ, "MEMSTREAM_HOME": str(home.root), "HF_HUB_OFFLINE": "0"}
        said = subprocess.run([MEMSTREAM, "reindex", "--json"], env=online, capture_output=True, check=True)
        assert json.loads(said.stdout)["search"] == "hybrid", said.stdout
    return str(model.folder)


def score(paths, gold):
    """One question's recall in the first five results, and its reciprocal rank in the first ten."""
    right = [path in gold for path in paths[:10]]
    return sum(right[:5]) / len(gold), 1 / (right.index(True) + 1) if any(right) else 0
