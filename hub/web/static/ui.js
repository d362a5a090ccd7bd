// The parts that every page is made of.

import { query, refresh } from "./api.js";
import { h } from "./dom.js";

export const href = (page, values = {}) => `#/${page}${query(values)}`;

/** Change the address without opening the page again. */
export const remember = (page, values) => history.replaceState(null, "", href(page, values));

export const number = (value) => value.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

/** From an ISO time, or seconds since 1970. */
export function ago(moment) {
  const date = new Date(typeof moment === "number" ? moment * 1000 : moment);
  const seconds = (Date.now() - date) / 1000;
  return h("time", { title: date.toLocaleString() }, seconds < 5 ? "just now" : `${duration(seconds)} ago`);
}

/** The hub's messages put commands between backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

const TONES = {
  good: ["up to date", "delivered", "create"],
  busy: ["delivering", "importing", "replaying", "publishing", "pushing", "starting", "waiting", "update", "pinned"],
  warn: ["retrying", "paused", "stopped", "expired", "dropped"],
  bad: ["blocked", "failing", "misconfigured", "parked", "stuck", "refused", "delete", "failed", "down"],
};
export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";
export const badge = (state) => h(`span.badge.${toneOf(state)}`, capital(state));
export const sinkState = (sink) =>
  ["idle", "delivering"].includes(sink.state) ? (sink.caught_up ? "up to date" : "delivering") : sink.state;

export const notice = (tone, cause, fix) =>
  h(`div.notice.${tone}`, h("p.cause", prose(cause)), fix && h("p", prose(fix)));

export const empty = (title, text, ...more) => h("div.empty", h("h3", title), h("p", prose(text)), more);

export const heading = (title, text, ...actions) =>
  h("div.heading", h("div", h("h1", title), text && h("p.muted", text)), h("div.actions", actions));

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const select = (label, options, chosen, choose) =>
  h(
    "select",
    { "aria-label": label, oninput: (event) => choose(event.target.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

export function searchBox(label, value, search) {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && search(target.value), 150);
  };
  return h("input", { type: "search", "aria-label": label, placeholder: label, maxlength: 2000, value, oninput });
}

export function toast(text, tone = "plain") {
  const element = h(`p.toast.${tone}`, { onclick: () => element.remove() }, prose(text));
  document.querySelector("#toasts").replaceChildren(element);
  setTimeout(() => element.remove(), tone === "bad" ? 15000 : 3000 + 40 * text.length);
}

const underWay = new WeakSet();

/** Run an action once at a time, and say what came of it: the text that it returns, or its error. */
export async function act(element, action) {
  if (underWay.has(element)) return;
  underWay.add(element);
  try {
    const outcome = await action();
    if (outcome) toast(outcome);
  } catch (error) {
    toast(error.message, "bad");
  }
  underWay.delete(element);
  refresh();
}

export const button = (label, action, kind = "") =>
  h(`button.${kind}`, { type: "button", onclick: (event) => act(event.currentTarget, action) }, label);

/** A modal question. It resolves to the form's values, or to null. */
export function ask(title, body, verb, kind = "primary") {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const choices = h("div.actions", cancel, h(`button.${kind}`, { value: "yes" }, verb));
  const form = h(
    "form.stack",
    { method: "dialog" },
    h("h2", title),
    typeof body === "string" ? h("p", body) : body,
    choices,
  );
  const dialog = h("dialog.card", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve(dialog.returnValue ? Object.fromEntries(new FormData(form)) : null);
      dialog.remove();
    };
  });
}

const MOST_DIFF_LINES = 2000;

/** A unified diff of one file. */
export function diff(text) {
  if (text === null) return h("p.muted", "This machine's clone does not hold that version.");
  const all = text.split("\n");
  const start = all.findIndex((line) => line.startsWith("@@"));
  if (start < 0) return h("p.muted", "The text did not change.");
  const lines = all.slice(start).filter((line) => line && !line.startsWith("\\"));
  const row = (line) =>
    line.startsWith("@@")
      ? h("div.hunk", `From line ${Math.max(1, line.match(/\+(\d+)/)[1])}`)
      : h({ "+": "ins", "-": "del" }[line[0]] ?? "div", line.slice(1));
  const shown = lines.slice(0, MOST_DIFF_LINES).map(row);
  const rest = lines.length - shown.length;
  return h("div.diff", shown, rest > 0 && h("div.hunk", `and ${plural(rest, "more line")}`));
}
