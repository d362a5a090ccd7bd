"""What each document should say."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hub.sink import Note
from sinks.notion import inline, layout, readback, render
from sinks.notion.inline import Run
from sinks.notion.layout import Piece
from sinks.notion.links import Links
from sinks.notion.records import CONTINUED, EXPORT, REMOVED, ROOT, SHELF, TITLES, Document
from sinks.notion.render import Block

# Each page opens with one of these. They are how pages are recognised, so they cannot change.
# They also keep a heading from coming first, where Notion may take it for the title.
SIGNATURE = "Mirrored by memstream, which overwrites edits made here."
_SOURCE = " Source: "

CONTINUATION = "This continues the page above."
CONTINUES = "This page is full. It continues on the subpages below, in order."


def is_signed(content: readback.Content) -> bool:
    return any(paragraph.startswith(SIGNATURE) for paragraph in content.paragraphs[:1])


def source_of(content: readback.Content) -> str | None:
    """The path of the note that a page shows, by its opening line."""
    return (is_signed(content) and content.paragraphs[0].partition(_SOURCE)[2]) or None


@dataclass(frozen=True)
class Text:
    name: str
    title: str
    pieces: list[Piece]
    opening: str = SIGNATURE


class _Rendering(NamedTuple):
    sha: str
    links: dict[tuple[str, bool], str | None]
    """Each link in the note, and the page that it led to."""
    alone: list[Piece]
    in_whole: list[Piece]


class Renderings(dict[str, _Rendering]):
    """Kept from one job to the next, so that an edit renders one note."""


class Plan:
    def __init__(
        self, notes: Mapping[str, Note], documents: Mapping[str, Document], cache: Renderings, *, multi: bool
    ) -> None:
        self._notes = notes
        self._documents = documents
        self._cache = cache
        self._multi = multi
        self._links = Links(notes.values() if multi else ())
        self._titles = self._choose_titles() if multi else {}
        for path in cache.keys() - notes.keys():
            del cache[path]

    def _choose_titles(self) -> dict[str, str]:
        """The topic. Among equal topics, the page that has that title keeps it, and the rest add their paths."""
        holders = dict.fromkeys((title.casefold() for title in (*TITLES.values(), REMOVED)), "")
        topics = {path: note.topic for path, note in self._notes.items()}
        has_it = {
            path
            for path, topic in topics.items()
            if (own := self._documents.get(path)) and own.title == topic
        }
        for path in sorted(topics, key=lambda path: path not in has_it):
            holders.setdefault(topics[path].casefold(), "" if topics[path].startswith(CONTINUED) else path)
        return {
            path: topic if holders[topic.casefold()] == path else f"{topic} ({path})"
            for path, topic in topics.items()
        }

    def _address(self, path: str | None) -> str | None:
        document = self._documents.get(path) if path else None
        return readback.address(document.id) if document else None

    def _rendering(self, path: str) -> _Rendering:
        note, links = self._notes[path], {}

        def resolve(target: str, wiki: bool) -> str | None:
            links[target, wiki] = address = self._address(self._links.find(path, target, wiki))
            return address

        known = self._cache.get(path)
        if (
            known
            and known.sha == note.sha
            and all(resolve(*link) == was for link, was in known.links.items())
        ):
            return known
        links.clear()
        body, topic = note.body, note.topic[:1].upper() + note.topic[1:]
        blocks = render.render(body, resolve)
        tags = [Block(inline.write([Run(f"Tags: {', '.join(note.tags)}")]))] if note.tags else []
        alone = layout.pieces(path, [*tags, *blocks], body)
        in_whole = layout.pieces(
            path, [Block("---"), render.heading(1, [Run(topic)]), *blocks], f"# {topic}\n\n{body}"
        )
        self._cache[path] = _Rendering(note.sha, links, alone, in_whole)
        return self._cache[path]

    def render_all(self) -> None:
        for path in self._notes:
            self._rendering(path)

    def has_links(self, path: str) -> bool:
        return any(self._links.find(path, *link) for link in self._rendering(path).links)

    def note(self, path: str) -> Text:
        opening = inline.write([Run(SIGNATURE + _SOURCE), Run(path, code=True)])
        return Text(path, self._titles[path], self._rendering(path).alone, opening)

    def shelf(self) -> Text:
        return Text(SHELF, TITLES[SHELF], [])

    def export(self) -> Text:
        return Text(EXPORT, TITLES[EXPORT], self._whole())

    def root(self) -> Text:
        return Text(ROOT, "", self._index() if self._multi else self._whole())

    def _whole(self) -> list[Piece]:
        return [piece for path in self._notes for piece in self._rendering(path).in_whole]

    def _index(self) -> list[Piece]:
        """It shows nothing that an edit of a note's text changes, so such an edit never rewrites it."""
        folders = defaultdict(list)
        for path in self._notes:
            folders[path.partition("/")[0] + "/" if "/" in path else ""].append(path)
        entries = []
        for folder, paths in sorted(folders.items(), key=lambda item: bool(item[0])):
            for path in paths:
                line = [Run(self._titles[path], url=self._address(path)), Run(" "), Run(path, code=True)]
                blocks = [render.heading(2, [Run(folder)])] if folder and path == paths[0] else []
                block = render.join([*blocks, Block(f"- {inline.write(line)}")])
                entries.append(Piece(path, 0, block, f"{path} {self._address(path)}"))
        return entries
