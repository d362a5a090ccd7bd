import pygit2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.store import trees

# Few names and ids, some of which look like the bytes between children, so that folders nearly agree.
IDS = [bytes([1]) * 20, bytes(19) + b"\1", b"\1" + bytes(19), b"100644 a\0" + b"\1" * 11]
NAMES = st.sampled_from(["a", "aa", "b", "ba", "100644 a", "c.md", "d/a", "d/b", "d/e/a", "z"])
FILES = st.dictionaries(NAMES, st.sampled_from(IDS).map(lambda raw: trees.Entry(pygit2.Oid(raw=raw))))


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    pygit2.settings.enable_strict_object_creation(False)  # No object has these ids.
    yield pygit2.init_repository(tmp_path_factory.mktemp("trees"), bare=True)
    pygit2.settings.enable_strict_object_creation(True)


@given(FILES, FILES, st.sets(NAMES, max_size=2))
def test_comparing_finds_exactly_the_files_that_differ(repo, old, changed, removed):
    new = {path: entry for path, entry in (old | changed).items() if path not in removed}
    before, after = (repo[root] if (root := trees.build(repo, None, side)) else None for side in (old, new))

    found = sorted(trees.compare(repo, before, after))

    paths = sorted(path for path in old | new if old.get(path) != new.get(path))
    assert found == [(path, old.get(path), new.get(path)) for path in paths]
