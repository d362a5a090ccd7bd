// Browsing and searching notes.

import { get } from "./api.js";
import { h, show } from "./dom.js";
import { ago, badge, empty, heading, href, number, plural, prose, remember, searchBox } from "./ui.js";

const PAGE = 50;
const MOST_FOLDERS = 200;
const VIEWS = {
  "": [
    "All notes",
    "No notes yet",
    "Connect an agent with `memstream setup`, bring notes in with `memstream import`, or write one here.",
  ],
  pinned: ["Pinned", "Nothing is pinned", "A pinned note heads every context pack of its project."],
  private: ["Private", "No private notes", "A private note goes to the git remote and nowhere else."],
  conflicts: [
    "Conflicts",
    "No conflicts",
    "When two machines change a note in ways that do not merge, the other version waits here.",
  ],
  deleted: [
    "Deleted",
    "No deleted notes here",
    "A deleted note stays in the history, and can be restored from this list.",
  ],
};

export const flags = (note) => ["pinned", "private", "expired", "superseded"].filter((flag) => note[flag]).map(badge);

export function memoryPage({ root, values, guarded }) {
  const view = Object.hasOwn(VIEWS, values.view) ? values.view : "";
  const isSearchable = view !== "conflicts" && view !== "deleted";
  const [side, list] = [h("nav.side", { "aria-label": "Notes" }), h("div.card")];
  let latest = values;

  const load = guarded(async () => {
    const asked = latest;
    const { q, dir, tag } = asked;
    const offset = Number(asked.offset) || 0;
    const found = await (isSearchable
      ? get("notes", { q, dir, tag, offset, flag: view })
      : get(`notes/${view}`, { start: asked.start }));
    if (asked !== latest) return;
    const link = (target, isOpen, ...label) =>
      h("a", { href: href("memory", target), "aria-current": isOpen && "true" }, label);
    const folders = Object.entries(found.folders)
      .filter(([name]) => name !== "./")
      .slice(0, MOST_FOLDERS);
    show(
      side,
      Object.entries(VIEWS).map(([name, [label]]) => link({ view: name }, name === view && !dir && !tag, label)),
      tag && link({ tag }, true, `#${tag}`),
      folders.length > 0 && h("h2", "Folders"),
      folders
        .sort(([first], [second]) => first.localeCompare(second))
        .map(([name, count]) =>
          link({ dir: name }, name === dir, h("span.clip", name.slice(0, -1)), h("small", number(count))),
        ),
    );
    const turn = (label, start) => h("a.button", { href: href("memory", { ...asked, offset: start }) }, label);
    const range = `${number(offset + 1)}–${number(offset + found.notes.length)}`;
    const isPaged = offset > 0 || found.more;
    const count =
      found.total === null
        ? `Matches ${range}`
        : isPaged
          ? `${range} of ${number(found.total)}`
          : plural(found.total, "note");
    show(
      list,
      found.notes.length
        ? [
            h(
              "ul.list.notes",
              found.notes.map((note) => row(note, q)),
            ),
            h(
              "div.more.split",
              h("span.muted", count),
              h(
                "div.actions",
                offset > 0 && turn("Previous", Math.max(0, offset - PAGE)),
                found.more && turn("Next", offset + PAGE),
              ),
            ),
          ]
        : q || dir || tag || offset
          ? empty("No note matches", "Try other words, or look in all notes.")
          : empty(...VIEWS[view].slice(1)),
      found.older &&
        h("div.more", h("a.button", { href: href("memory", { view, start: found.older }) }, "Look further back")),
      found.notice && h("p.more.muted", prose(found.notice)),
    );
  });

  const search = (q) => {
    remember("memory", (latest = { ...latest, q, offset: 0 }));
    load();
  };
  root.append(
    heading(
      "Memory",
      "What your agents remember.",
      h("a.button.primary", { href: href("note", { tab: "edit" }) }, "New note"),
    ),
    h("div.browser", side, h("div.stack", isSearchable && searchBox("Search notes", values.q, search), list)),
  );
  load();
}

function marked(text, q) {
  const words = q.match(/[\p{L}\p{N}]{2,}/gu);
  const parts = words ? text.split(new RegExp(`(${words.join("|")})`, "iu")) : [text];
  return parts.map((part, index) => (index % 2 ? h("mark", part) : part));
}

const row = (note, q) =>
  h(
    "li",
    { "data-key": note.path },
    h(
      "a",
      { href: href("note", { path: note.path }) },
      h(
        "div.split",
        h("span.title", h("b.clip", note.topic), flags(note)),
        note.deleted
          ? h("span.muted.when", "Deleted ", ago(note.deleted))
          : h("span.muted.when", note.updated?.slice(0, 10)),
      ),
      h(
        "div.title",
        h("span.mono.muted.clip", note.path),
        note.tags?.slice(0, 3).map((tag) => h("span.tag.clip", tag)),
      ),
      note.snippet && h("p.snippet", marked(note.snippet, q)),
    ),
  );
