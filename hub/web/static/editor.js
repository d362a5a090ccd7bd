// Editing a note. A save names the version that it replaces, so it never overwrites a change unseen.

import { get, post } from "./api.js";
import { h, show } from "./dom.js";
import { act, button, diff, href, notice } from "./ui.js";

const TEMPLATE = "---\ntopic: \ntags: []\n---\n\n";

/** Unsaved text by path, which outlives a visit to another page. */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export const outcome = (written, done) =>
  [
    written.unchanged ? "Nothing changed." : done,
    written.masked && `Masked: ${written.masked.join(", ")}.`,
    written.warning,
  ]
    .filter(Boolean)
    .join(" ");

/** With no note, it writes a new one. */
export function editor(note) {
  const key = note?.path ?? "";
  const draft = drafts.get(key) ?? { path: key, sha: note?.sha, text: note?.content ?? TEMPLATE };
  const keep = (name) => (event) => drafts.set(key, Object.assign(draft, { [name]: event.target.value }));
  const trouble = h("div.stack", { role: "alert" });
  const leave = (path) => {
    drafts.delete(key);
    location.hash = path ? href("note", { path }) : href("memory");
  };

  async function save(sha) {
    // A text box knows only one kind of line end.
    const content = note?.content.includes("\r\n") ? draft.text.replace(/\r?\n/g, "\r\n") : draft.text;
    const path = note || draft.path.endsWith(".md") ? draft.path : `${draft.path.trim()}.md`;
    try {
      const written = await post("note/save", { path, content, sha });
      leave(written.path);
      return outcome(written, "Saved.");
    } catch (error) {
      if (error.status !== 409) show(trouble, notice("bad", error.message));
      else if (note) await showConflict(error.details.sha);
      else show(trouble, notice("bad", `${path} already exists.`, "Choose another path."));
      trouble.scrollIntoView({ block: "nearest" });
      return null;
    }
  }

  async function showConflict(sha) {
    const meanwhile = await get("note/diff", { path: key, old: draft.sha, new: sha });
    show(
      trouble,
      notice(
        "warn",
        `This note ${sha ? "changed" : "was deleted"} while you were editing. Nothing is saved yet.`,
        "The other change is below. Work what you need of it into your text, then save over it.",
      ),
      diff(meanwhile.diff),
      h(
        "div.actions",
        button("Save over that change", () => save(sha), "danger"),
        button("Discard my text", () => leave(key)),
      ),
    );
  }

  const onsubmit = (event) => {
    event.preventDefault();
    act(form, () => save(draft.sha));
  };
  const onkeydown = (event) => {
    if ((event.ctrlKey || event.metaKey) && ["s", "Enter"].includes(event.key)) {
      event.preventDefault();
      form.requestSubmit();
    }
  };
  const form = h(
    "form.stack",
    { onsubmit, onkeydown },
    !note &&
      h(
        "label",
        "Path",
        h("input.mono", { value: draft.path, placeholder: "projects/plans.md", required: true, oninput: keep("path") }),
      ),
    trouble,
    h("textarea.mono", { "aria-label": "Text", spellcheck: "false", oninput: keep("text") }, draft.text),
    h(
      "div.actions",
      h("button.primary", "Save"),
      button("Cancel", () => leave(key)),
      h("small.shortcut", "Ctrl+S or ⌘S saves"),
    ),
  );
  return form;
}
