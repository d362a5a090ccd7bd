// The live list of events, and one event with its diff and its fate at every sink.

import { get, refresh } from "./api.js";
import { h, show } from "./dom.js";
import { noSinks } from "./sinks.js";
import { ago, badge, button, diff, empty, facts, heading, href, prose, remember, searchBox, select } from "./ui.js";

const OPS = [
  ["", "Any change"],
  ["create", "Create"],
  ["update", "Update"],
  ["delete", "Delete"],
];
const ORIGINS = [
  ["", "Any origin"],
  ["agent", "Agent"],
  ["cli", "CLI"],
  ["hand-edit", "Hand edit"],
  ["import", "Import"],
];
const PAGE = 50;

export function eventsPage({ root, values, signal, live }) {
  let filters = { q: values.q, op: values.op, origin: values.origin };
  let isLive = true;
  /** `end` is the newest sequence number looked at, and `before` where older events go on. */
  let seen = { events: [], wanted: PAGE };
  const list = h("div.card");
  const filter = (name) => (value) => {
    remember("events", (filters = { ...filters, [name]: value }));
    seen = { events: [], wanted: PAGE };
    refresh();
  };
  const liveBox = h("input", { type: "checkbox", checked: true, oninput: () => (isLive = liveBox.checked) });
  root.append(
    heading("Events", "Every change to a synced note, newest first."),
    h(
      "div.toolbar",
      searchBox("Filter by path, tag, author or message", filters.q, filter("q")),
      select("Change", OPS, filters.op, filter("op")),
      select("Origin", ORIGINS, filters.origin, filter("origin")),
      h("label.check", liveBox, "Live"),
    ),
    list,
  );

  function draw() {
    const { events, before, wanted } = seen;
    const isSearching = before && events.length < wanted;
    const older = () => void (seen.wanted = events.length + PAGE);
    const nothing = Object.values(filters).some(Boolean)
      ? empty("No event matches", "Try fewer words, or another filter.")
      : empty("No events yet", "Each change to a synced note appears here as it happens. Private notes never do.");
    show(
      list,
      events.length ? h("ul.list.events", events.map(row)) : !isSearching && nothing,
      before &&
        h(
          "div.more",
          isSearching ? h("span.muted", "Looking through older events…") : button("Show older events", older),
        ),
    );
  }

  live(1.5, async () => {
    const state = seen;
    if (isLive || state.end === undefined) {
      const page = await get("events", { ...filters, after: state.end });
      const follows = state.end > 0 && page.end >= state.end && !page.before;
      const withdrawn = new Set(page.events.filter((event) => event.withdrawn).map((event) => event.path));
      const earlier = state.events.filter((event) => !withdrawn.has(event.path));
      Object.assign(state, follows ? { end: page.end, events: [...page.events, ...earlier] } : page);
      if (state.events.length > state.wanted) {
        state.events.length = state.wanted;
        state.before = state.events.at(-1).sequence;
      }
    }
    while (state === seen && !signal.aborted) {
      draw();
      if (!state.before || state.events.length >= state.wanted) break;
      const page = await get("events", { ...filters, before: state.before });
      Object.assign(state, { before: page.before, events: [...state.events, ...page.events] });
    }
  });
}

const row = (event) =>
  h(
    "li",
    { "data-key": event.id },
    h(
      "a",
      { href: href("event", { path: event.path, id: event.id }) },
      badge(event.op),
      h("span.mono.clip", event.path),
      h("span.muted.clip", event.withdrawn ? "Turned private" : event.message.split("\n")[0]),
      h("span.muted.clip", event.author),
      ago(event.timestamp),
    ),
  );

export function eventPage({ root, values: { path, id }, live }) {
  live(2, async () => {
    const { event, diff: change, fates } = await get("event", { path, id });
    const fateRow = ({ sink, state, detail }) =>
      h(
        "li",
        h("div.split", h("b", sink), badge(state)),
        detail && h("p.muted", prose(detail)),
        state === "parked" && h("a", { href: href("letters", { sink }) }, "Retry or drop it"),
      );
    const commit = h("span.mono", event.commit.slice(0, 8));
    show(
      root,
      h("a.back", { href: href("events") }, "All events"),
      heading(
        [badge(event.op), " ", event.path],
        event.message,
        h("a.button", { href: href("note", { path }) }, "Open the note"),
      ),
      h(
        "div.columns",
        h(
          "section.card.padded.stack",
          h("h2", "Change"),
          event.withdrawn ? h("p.muted", "The note turned private, so every sink is told to forget it.") : diff(change),
        ),
        h(
          "aside.stack",
          h(
            "section.card.padded.stack",
            h("h2", "At each sink"),
            fates.length ? h("ul.fates", fates.map(fateRow)) : noSinks(),
          ),
          h(
            "section.card.padded",
            facts([
              ["When", new Date(event.timestamp).toLocaleString()],
              ["Author", event.author],
              ["Origin", event.origin],
              ["Renamed from", event.previous_path],
              ["Tags", event.tags.join(", ")],
              [
                "Commit",
                event.commit_url?.startsWith("https://")
                  ? h("a", { href: event.commit_url, rel: "noreferrer" }, commit)
                  : commit,
              ],
              ["Event id", h("span.mono", event.id)],
            ]),
          ),
        ),
      ),
    );
  });
}
