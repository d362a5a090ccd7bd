// The frame: which page is open, the tabs, and whether the hub answers.

import { get, post, repeat } from "./api.js";
import { h, show } from "./dom.js";
import { eventPage, eventsPage } from "./events.js";
import { lettersPage } from "./letters.js";
import { memoryPage } from "./memory.js";
import { notePage } from "./note.js";
import { pipelinePage } from "./pipeline.js";
import { empty, href, notice, number } from "./ui.js";

const TABS = { "": "Pipeline", events: "Events", letters: "Dead letters", memory: "Memory" };
const PAGES = {
  "": [pipelinePage, ""],
  events: [eventsPage, "events"],
  event: [eventPage, "events"],
  letters: [lettersPage, "letters"],
  memory: [memoryPage, "memory"],
  note: [notePage, "memory"],
};
const STATUS_SECONDS = 10;

const main = document.querySelector("main");
let leaving = new AbortController();
let tab = "";
let deadLetters = 0;

function drawTabs() {
  const link = ([name, label]) =>
    h(
      "a",
      { href: href(name), "aria-current": name === tab && "page" },
      label,
      name === "letters" && deadLetters > 0 && h("span.count", number(deadLetters)),
    );
  show(document.querySelector("nav"), Object.entries(TABS).map(link));
}

async function status(values) {
  const report = await get("status", values);
  deadLetters = report.sinks.reduce((sum, sink) => sum + sink.dead_letters, 0);
  drawTabs();
  return report;
}

function open() {
  const address = new URL(location.hash.replace(/^#\/*/, "./"), "http://page/");
  const [draw, pageTab] = Object.hasOwn(PAGES, address.pathname.slice(1))
    ? PAGES[address.pathname.slice(1)]
    : PAGES[""];
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const root = h("div.page");
  const banner = document.querySelector("#offline");

  /** A page that cannot load says why. One that has loaded keeps what it shows, under a warning. */
  const guarded = (job) => async () => {
    try {
      await job();
      show(banner);
    } catch (error) {
      if (signal.aborted) return;
      if (root.querySelector(":scope > :not(.failed)")) show(banner, notice("bad", error.message));
      else show(root, h("div.card.failed", empty("This page cannot be shown", error.message)));
    }
  };

  tab = pageTab;
  document.title = `${TABS[tab]} · memstream`;
  drawTabs();
  show(banner);
  main.replaceChildren(root);
  scrollTo(0, 0);
  const live = (seconds, job) => repeat(signal, seconds, guarded(job));
  draw({ root, values: Object.fromEntries(address.searchParams), signal, live, guarded, status });
}

addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  open();
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
document.querySelector("#sign-out").onclick = async () => {
  await post("sign-out").catch(() => {});
  localStorage.removeItem("key");
  location.replace("/sign-in");
};

open();
// For the count on the tab. It starts late, so that the page's own request goes first.
setTimeout(() => repeat(new AbortController().signal, STATUS_SECONDS, () => status().catch(() => {})), 500);
