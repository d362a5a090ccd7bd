// Is everything delivered, and if not, why, and what do I do?

import { refresh } from "./api.js";
import { area, bars } from "./charts.js";
import { h, show } from "./dom.js";
import { noSinks, sinkActions } from "./sinks.js";
import {
  ago,
  badge,
  capital,
  duration,
  href,
  notice,
  number,
  plural,
  prose,
  remember,
  select,
  sinkState,
  toneOf,
} from "./ui.js";

const SPANS = [
  ["300", "Last 5 minutes"],
  ["3600", "Last hour"],
];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const isTroubled = (state) => ["bad", "warn"].includes(toneOf(state));

export function pipelinePage({ root, values, live, status }) {
  let span = values.span === "3600" ? "3600" : "300";
  const choose = (chosen) => {
    remember("", { span: (span = chosen) });
    refresh();
  };
  live(1.5, async () => {
    const report = await status({ span });
    show(
      root,
      verdict(report),
      h("ol.flow", { "aria-label": "From the store to the sinks" }, stages(report)),
      h(
        "section",
        h("div.heading", h("h2", "Sinks"), select("Charts", SPANS, span, choose)),
        h("div.card.rows", report.sinks.length ? report.sinks.map((sink) => sinkRow(sink, report.charts)) : noSinks()),
      ),
      report.sources.length > 0 &&
        h("section", h("div.heading", h("h2", "Sources")), h("div.card.rows", report.sources.map(sourceRow))),
    );
  });
}

function verdict({ sinks, sources, problems, behind, store, remote }) {
  const troubled = [...sinks, ...sources].filter((part) => isTroubled(part.state));
  const letters = sum(sinks.map((sink) => sink.dead_letters));
  const waiting = sum(sinks.map((sink) => sink.backlog ?? 0));
  const rows = new Set([...sinks.map(({ name }) => `sink ${name}`), ...sources.map(({ name }) => `source ${name}`)]);
  const others = problems.filter((problem) => !rows.has(problem.where));
  let [tone, title] = ["good", sinks.length || remote ? "Everything is delivered" : "All is well"];
  if (troubled.length) {
    tone = troubled.some((part) => toneOf(part.state) === "bad") ? "bad" : "warn";
    title = troubled
      .slice(0, 3)
      .map((part) => `${part.name} is ${part.state}`)
      .join(", ");
    if (troubled.length > 3) title += `, and ${troubled.length - 3} more`;
  } else if (problems.length) {
    tone = "warn";
    title =
      letters && !others.length
        ? `${plural(letters, "event")} could not be delivered`
        : `${plural(problems.length, "problem")} to look at`;
  } else if (behind.length) {
    [tone, title] = ["busy", "Delivering"];
  }
  const oldest = Math.max(0, ...sinks.map((sink) => sink.lag_seconds));
  return h(
    `section.verdict.${tone}`,
    h("h1", { "aria-live": "polite" }, title),
    troubled
      .slice(0, 3)
      .map(({ name, cause }) => cause && h("p.why", troubled.length > 1 && h("b", `${name}: `), prose(cause))),
    h(
      "p",
      waiting
        ? `${plural(waiting, "event")} waiting, the oldest for ${duration(oldest)}. `
        : `${plural(store.notes, "note")} in the store. `,
      letters > 0 && h("a", { href: href("letters") }, `See ${plural(letters, "dead letter")}`),
    ),
    others.map(({ where, cause, fix }) =>
      h(
        "div.problem",
        where.endsWith(".md") ? h("a.mono", { href: href("note", { path: where }) }, where) : h("b", capital(where)),
        notice("bare", cause, fix),
      ),
    ),
  );
}

function stages({ store, remote, stream, sinks, problems, charts }) {
  const fails = (where) => problems.some((problem) => problem.where === where);
  const stage = (name, state, figure, detail) =>
    h("li.card", h("div.split", h("h2", name), state && badge(state)), h("p.figure", figure), detail);
  const line = (text) => h("p.muted.clip", { title: text }, text);
  const current = sinks.filter((sink) => ["up to date", "standby"].includes(sinkState(sink)) && !sink.backlog).length;
  const states = sinks.map(sinkState);
  const worst = ["bad", "warn", "busy", "good"]
    .map((tone) => states.find((state) => toneOf(state) === tone))
    .find(Boolean);
  return [
    stage(
      "Store",
      fails("store") ? "failing" : "up to date",
      plural(store.notes, "note"),
      bars("Writes", number(sum(charts.writes)), charts.writes),
    ),
    remote
      ? stage(
          "Remote",
          fails("remote") ? "failing" : store.unpushed ? "pushing" : "up to date",
          store.unpushed ? `${number(store.unpushed)} unpushed` : "All pushed",
          [
            line(remote),
            line(
              store.unpushed
                ? `The oldest for ${duration(store.unpushed_seconds)}`
                : `${store.branch} at ${store.commit.slice(0, 8)}`,
            ),
          ],
        )
      : stage("Remote", null, "None", h("p.muted", "Only on this machine. See ", h("code", "memstream init -h"))),
    stream
      ? stage(
          "Stream",
          stream.behind ? "publishing" : "up to date",
          stream.behind ? `${plural(stream.behind, "commit")} behind` : "All published",
          [
            line(stream.broker),
            line(stream.behind ? `The oldest for ${duration(stream.lag_seconds)}` : plural(stream.messages, "message")),
          ],
        )
      : stage(
          "Stream",
          fails("stream") ? "down" : "starting",
          "Not connected",
          h("p.muted", "Writes go on, and are delivered later."),
        ),
    stage(
      "Sinks",
      worst,
      sinks.length ? `${current} of ${sinks.length} current` : "None",
      sinks.length
        ? [
            line(`${plural(sum(sinks.map((sink) => sink.backlog ?? 0)), "event")} waiting`),
            line(plural(sum(sinks.map((sink) => sink.dead_letters)), "dead letter")),
          ]
        : line("Nothing is sent on."),
    ),
  ];
}

const identity = (name, type, state) =>
  h("div.identity", h("div.split", h("h3", name), badge(state)), h("p.muted", type));
const stat = (name, value) => h("div", h("dt", name), h("dd", value));

function sinkRow(sink, charts) {
  const state = sinkState(sink);
  const [delivered, lag] = [charts.delivered[sink.name], charts.lag[sink.name]];
  const refused = Object.entries(sink.differing);
  return h(
    "article.sink",
    { "data-key": sink.name, "aria-label": sink.name },
    identity(
      sink.name,
      [sink.type, sink.shape, (sink.dedicated || state === "standby") && `on ${sink.host}`].filter(Boolean).join(" · "),
      state,
    ),
    h(
      "dl.stats",
      stat("Backlog", sink.backlog === null ? "–" : number(sink.backlog)),
      stat("Oldest", sink.backlog ? duration(sink.lag_seconds) : "–"),
      stat(
        "Dead letters",
        sink.dead_letters ? h("a", { href: href("letters", { sink: sink.name }) }, number(sink.dead_letters)) : "0",
      ),
    ),
    h(
      "div.charts",
      bars("Delivered", number(sum(delivered)), delivered),
      area("Lag", `peak ${duration(Math.max(...lag))}`, lag),
    ),
    !sink.cause && sinkActions(sink),
    sink.cause &&
      h(
        `div.trouble.notice.${toneOf(state) === "bad" ? "bad" : "warn"}`,
        h(
          "div",
          notice("bare", sink.cause, sink.fix),
          sink.failed_at > 0 && state !== "paused" && h("small", "Last tried ", ago(sink.failed_at)),
        ),
        sinkActions(sink),
      ),
    refused.length > 0 &&
      h(
        "div.notice.warn",
        h("p.cause", `${plural(refused.length, "note")} that the target does not take. Change or exclude each.`),
        refused
          .slice(0, 10)
          .map(([path, cause]) => h("p", h("a.mono", { href: href("note", { path }) }, path), ` ${cause}`)),
      ),
  );
}

function sourceRow({ name, type, state, caught_up, counts, read_at, cause, fix }) {
  const imported = sum(["created", "updated", "unchanged"].map((kind) => counts[kind] ?? 0));
  return h(
    "article.sink",
    { "data-key": name, "aria-label": name },
    identity(name, type, caught_up ? "up to date" : state),
    h(
      "dl.stats",
      stat("Notes", number(imported)),
      stat("Left out", number((counts.left_out ?? 0) + (counts.bad ?? 0))),
      stat("Last read", read_at ? ago(read_at) : "–"),
    ),
    cause && notice(toneOf(state) === "bad" ? "bad" : "warn", cause, fix),
  );
}
