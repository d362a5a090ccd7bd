import json
import statistics
from contextlib import suppress
from pathlib import Path

import anyio
import psutil
import pytest

from hub.recall.embedder import rebuild
from hub.recall.encoder import Encoder
from hub.recall.model import Settings
from tests import model
from tests.fakes.model_hub import ModelHub
from tests.harness import AGENT, eventually

NOTES = {
    "pet.md": "The golden retriever is named Biscuit.",
    "health.md": "The physician prescribed antibiotics for the infection.",
    "billing.md": "We chose PostgreSQL over MySQL for the billing service.",
    "home.md": "The landlord raised the rent to 1400 a month.",
    "codes.md": "zq000123x",
}


@pytest.fixture
def hybrid(tools, user):
    user.configure(search={"model": model.folder()})
    tools.put(NOTES)
    embed(tools.memory)
    return tools


@pytest.fixture
def model_hub(user):
    with ModelHub(Settings.model, model.folder()) as hub:
        user.extra_environment = {
            "HF_HUB_OFFLINE": "0",
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": "hf_not_for_this",
        }
        yield hub


def embed(memory):
    memory.index.catch_up()
    while memory.meaning.work():
        pass


def embedders(user):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[-2:] == ["hub.recall.embedder", str(user.home.root)]:
                found.append(process)
    return found


def test_notes_are_found_by_meaning_and_nothing_is_found_for_what_is_not_stored(hybrid):
    expected = {"dog": ["pet.md"], "doctor medicine": ["health.md"], "which database?": ["billing.md"]}
    expected |= {
        query: []
        for query in (
            "volcano eruption",
            "zq000124x",
            "a month on the moons of Jupiter and Saturn",
            "東京の天気",
        )
    }
    assert {query: hybrid.find(query) for query in expected} == expected
    assert hybrid("search", query="dog")["search"] == "hybrid"
    assert "(pet.md)" in hybrid.context(task="walk the dog")


def test_exact_text_beats_meaning_and_filters_hold_for_it(hybrid):
    filler = "The quarterly report covers revenue in three regions.\n" * 40
    hybrid.put({"work/report.md": f"{filler}Restart the watchdog.\n{filler}"})
    hybrid.put(
        {
            "work/diary.md": f"{filler}\n# Home\nOur puppy barks at the postman and chews bones.\n\n# Work\n{filler}"
        }
    )
    hybrid.remember("The beagle is called Rex", supersedes="pet.md")
    embed(hybrid.memory)
    found = hybrid.find("dog")
    assert found[0] == "work/report.md" and len(found) > 1 and "pet.md" not in found
    (result,) = hybrid("search", query="a noisy young hound barking", dir="work")["results"]
    assert result["path"] == "work/diary.md" and "puppy" in result["snippet"]


def test_a_write_is_found_at_once_and_only_its_changed_passages_are_embedded_later(hybrid, user, monkeypatch):
    chapters = "".join(f"Chapter {n} is about accounting rules. " * 6 + "\n" for n in range(10))
    user.write("health.md", chapters)
    embed(hybrid.memory)
    encoded, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, text: encoded.append(text) or encode(self, text))
    user.write("health.md", f"{chapters}She flies to Lisbon in May.\n")
    hybrid.memory.delete("pet.md", author=AGENT)
    hybrid.memory.index.catch_up()
    assert encoded == []
    result = hybrid("search", query="flying Lisbon")
    assert result["results"][0]["path"] == "health.md"
    assert result["search"] == "mixed" and "1 of 4 notes" in result["notice"]
    assert hybrid.find("dog") == hybrid.find("doctor medicine") == []
    encoded.clear()
    embed(hybrid.memory)
    assert len(encoded) == 1 and "Lisbon" in encoded[0]
    assert hybrid("search", query="flying Lisbon")["search"] == "hybrid"


def test_another_models_vectors_are_never_compared(hybrid, user, tmp_path):
    assert hybrid.find("dog") == ["pet.md"]
    (tmp_path / "other").symlink_to(model.folder())
    user.configure(search={"model": str(tmp_path / "other")})
    assert hybrid("search", query="dog")["search"] == "keyword"
    embed(hybrid.memory)
    assert hybrid.find("dog") == ["pet.md"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "HF_HUB_OFFLINE"),
        ({"modle": "a/b"}, "Did you mean `model`?"),
        ({"model": "../outside"}, "not a model"),
        ({"model": "/no/such/folder"}, "must hold tokenizer.json"),
        ({"hybrid": "no"}, "true or false"),
        ({"similarity": 30}, "at most 1"),
        ({"hybrid": False}, ""),
    ],
)
def test_without_a_model_search_is_by_keyword_and_says_why(tools, user, settings, said):
    user.configure(search=settings)
    tools.put(NOTES)
    result = tools("search", query="rent")
    assert result["results"] and result["search"] == "keyword" and said in result.get("notice", "")
    assert not tools.memory.meaning.has_work(download=True)


@pytest.mark.anyio
async def test_servers_download_and_embed_in_one_background_process(tools, user, model_hub):
    tools.put(NOTES)
    async with user.agent() as first, user.agent() as second:
        eventually(lambda: model_hub.requests)
        await first.call("memory_update", path="trip.md", content="The flight to Lisbon is booked.")
        result = await second.call("memory_search", query="rent")
        assert result["results"] and result["search"] == "keyword" and "not downloaded" in result["notice"]
        model_hub.open.set()
        with anyio.fail_after(120):
            while (result := await second.call("memory_search", query="travel plans"))["search"] != "hybrid":
                await anyio.sleep(0.1)
        assert [hit["path"] for hit in result["results"]] == ["trip.md"]
        eventually(lambda: len(embedders(user)) == 1)
        (embedder,) = embedders(user)
        assert embedder.nice() == 19
    eventually(lambda: not embedder.is_running() or embedder.status() == psutil.STATUS_ZOMBIE)
    assert len(model_hub.requests) == 4  # A look at each of two files, and their download.
    for _, headers in model_hub.requests:
        assert "hf_not_for_this" not in str(headers) and "agent/" not in str(headers)
    assert [path.name for path in Path.home().iterdir()] == [".gitconfig"]


def test_reindex_reports_a_failed_download_and_replaces_a_damaged_one(tools, user, model_hub):
    tools.put(NOTES)
    model_hub.open.set()
    user.configure(search={"model": "nobody/nothing"})
    assert "could not be downloaded" in user.json("reindex")["notice"]
    user.configure()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (file := user.home.models / Settings.model / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("damaged")
    assert user.json("reindex") == {"notes": 5, "search": "hybrid"}
    assert [hit["path"] for hit in user.json("search", "dog")] == ["pet.md"]


def test_recall_on_locomo(tools, user, samples):
    data = json.loads((samples / "locomo" / "half.json").read_text())
    user.configure(search={"model": model.folder()})
    tools.put(data["notes"])
    rebuild(tools.memory.index, tools.memory.meaning, lambda *_: None)
    recall, reciprocal = map(
        statistics.mean,
        zip(
            *(model.score(tools.find(item["question"]), item["gold"]) for item in data["questions"]),
            strict=True,
        ),
    )
    assert recall >= 0.89 and reciprocal >= 0.82
