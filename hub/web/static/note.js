// One note: its text, its history, and what can be done to it.

import { get, post } from "./api.js";
import { h, show } from "./dom.js";
import { editor, outcome } from "./editor.js";
import { render } from "./markdown.js";
import { flags } from "./memory.js";
import { ago, ask, badge, button, diff, empty, facts, heading, href, notice, toast } from "./ui.js";

const TABS = { "": "Read", edit: "Edit", history: "History" };
const SHOWN_ELSEWHERE = ["topic", "tags", "pinned", "sync"];

const back = () => h("a.back", { href: href("memory") }, "All notes");

/** Open a note's page, or load it again. */
function visit(path) {
  if (location.hash === href("note", { path })) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = href("note", { path });
}

async function change(action, values, done, then = values.path) {
  const written = await post(`note/${action}`, values);
  visit(then);
  return outcome(written, done);
}

export function notePage({ root, values: { path, tab = "" }, guarded }) {
  if (!path) {
    root.append(back(), heading("New note"), h("div.card.padded", editor(null)));
    return root.querySelector("input").focus();
  }
  guarded(async () => {
    const note = await get("note", { path }).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (!note) {
      const gone = notice(
        "warn",
        "There is no note at this path now.",
        "If it was deleted, restore it from its history.",
      );
      return root.append(back(), heading(path), gone, history(path, false));
    }
    const link = ([name, label]) =>
      h("a", { href: href("note", { path, tab: name }), "aria-current": name === tab && "page" }, label);
    show(
      root,
      back(),
      heading([note.topic, " ", flags(note)], h("span.mono", note.path), actions(note)),
      note.conflict && conflict(note),
      h("nav.tabs", { "aria-label": "Views" }, Object.entries(TABS).map(link)),
      tab === "edit" ? h("div.card.padded", editor(note)) : tab === "history" ? history(path, true) : reading(note),
    );
    root.querySelector("textarea")?.focus({ preventScroll: true });
  })();
}

function reading(note) {
  const fields = Object.entries(note.fields).filter(([name]) => !SHOWN_ELSEWHERE.includes(name));
  const tags = note.tags.map((tag) => h("a.tag", { href: href("memory", { tag }) }, tag));
  return h(
    "div.columns",
    h(
      "article.card.padded.markdown",
      note.body.length ? render(note.body, note.path) : h("p.muted", "This note has no text."),
    ),
    h(
      "aside.card.padded",
      facts([
        [
          "Goes to",
          note.private
            ? "The git remote only"
            : h("a", { href: href("events", { q: note.path }) }, "The stream and its sinks"),
        ],
        ["Tags", tags.length > 0 && h("span.actions", tags)],
        ...fields.map(([name, value]) => [name, [value ?? ""].flat().join(", ")]),
      ]),
    ),
  );
}

function actions({ path, sha, pinned, conflict: isCopy, private: isPrivate }) {
  if (isCopy) return null;
  const share = async () =>
    (await ask(
      "Promote this note?",
      "It will go to every sink that selects it. What a feed has delivered cannot be recalled.",
      "Promote",
    )) && change("private", { path, private: false }, "Promoted.");
  const hide = async () =>
    (await ask(
      "Make this note private?",
      "It leaves the stream, the archive and every mirror. What Slack or a webhook already has cannot be recalled.",
      "Make private",
    )) && change("private", { path, private: true }, "It is private now.");
  const remove = async () =>
    (await ask(
      "Delete this note?",
      `${path} stays in the history, from where you can restore it.`,
      "Delete",
      "danger",
    )) && change("delete", { path, sha }, "Deleted.");
  return [
    button(pinned ? "Unpin" : "Pin", () => change("pin", { path, pinned: !pinned }, pinned ? "Unpinned." : "Pinned.")),
    isPrivate ? button("Promote", share) : button("Make private", hide),
    button("Delete", remove, "danger"),
  ];
}

function conflict({ path, sha, conflict: other }) {
  const reach = other.private ? "The note stays private." : "The note is synced, so this text will go to its sinks.";
  const keep = async () =>
    (await ask("Keep the note?", "This copy is deleted. It stays in the history.", "Keep the note")) &&
    change("delete", { path, sha }, "Settled.", other.path);
  const use = async () =>
    (await ask("Use this copy?", `It replaces ${other.path}. ${reach}`, "Use this copy")) &&
    change("use-copy", { path, sha: other.sha }, "Settled.", other.path);
  return h(
    "section.card.padded.stack",
    notice(
      "warn",
      `Two machines changed ${other.path} in ways that do not merge.`,
      "Lines with − are only in the note. Lines with + are only in this copy.",
    ),
    diff(other.diff),
    h(
      "div.actions",
      button("Keep the note", keep),
      button("Use this copy", use),
      h("a.button", { href: href("note", { path: other.path, tab: "edit" }) }, "Edit the note"),
    ),
  );
}

function history(path, exists) {
  const [list, more] = [h("div.rows"), h("div.more", h("span.muted", "Reading the history…"))];

  async function load() {
    const offset = list.children.length;
    const found = await get("note/history", { path, offset });
    for (const revision of found.revisions) list.append(revisionRow(path, revision, exists && !list.firstChild));
    if (!offset) list.firstChild?.setAttribute("open", "");
    if (found.more) return show(more, button("Show older versions", load));
    more.remove();
    if (!list.firstChild) list.append(empty("No history", "No note has ever been at this path."));
  }

  load().catch((error) => show(more, notice("bad", error.message)));
  return h("div.card", list, more);
}

function revisionRow(path, { commit, time, author, message, files }, isCurrent) {
  const body = h("div.stack");
  const label = files[0].op === "delete" ? "Restore the deleted note" : "Restore this version";
  const ontoggle = async () => {
    if (body.firstChild) return;
    try {
      const found = await get("note/revision", { path, commit });
      show(
        body,
        diff(found.diff),
        !isCurrent &&
          h(
            "div.actions",
            button(label, () => change("restore", { path, commit }, "Restored."), "primary"),
          ),
      );
    } catch (error) {
      toast(error.message, "bad");
    }
  };
  return h(
    "details.revision",
    { ontoggle },
    h(
      "summary",
      badge(files[0].op),
      h("span.clip", message.split("\n")[0]),
      isCurrent && badge("current"),
      h("span.muted.when", `${author}, `, ago(time)),
    ),
    body,
  );
}
