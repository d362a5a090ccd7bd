// Dead letters, and each sink's controls with replay.

import { get, post } from "./api.js";
import { h, show } from "./dom.js";
import { noSinks, sinkActions } from "./sinks.js";
import {
  ago,
  ask,
  badge,
  button,
  duration,
  empty,
  heading,
  href,
  notice,
  number,
  plural,
  prose,
  select,
  sinkState,
} from "./ui.js";

export function lettersPage({ root, values: { sink }, live, status }) {
  live(1, async () => {
    const [{ letters, total }, { sinks, replays }] = await Promise.all([get("letters", { sink }), status()]);
    const names = [["", "All sinks"], ...sinks.map(({ name }) => [name, name])];
    show(
      root,
      heading(
        "Dead letters",
        "Events that a target refused, or that were skipped. Their sink has gone on without them.",
        sinks.length > 1 &&
          select("Sink", names, sink ?? "", (name) => (location.hash = href("letters", { sink: name }))),
        total > 1 && [
          button("Retry all", () => retry({ sink })),
          button("Drop all", () => drop({ sink }, total), "danger"),
        ],
      ),
      h(
        "div.card.rows",
        total ? letters.map(letterRow) : empty("No dead letters", "No event is parked."),
        total > letters.length && h("p.more.muted", `The oldest ${letters.length} of ${number(total)}.`),
      ),
      h(
        "section",
        h(
          "div.heading",
          h(
            "div",
            h("h2", "Replay and controls"),
            h("p.muted", "A replay sends a sink's notes to its target again, from the stream."),
          ),
        ),
        h("div.card.rows", sinks.length ? sinks.map((one) => controlRow(one, replays[one.name])) : noSinks()),
      ),
    );
  });
}

async function retry(which) {
  const { cleared, refused } = await post("letters/retry", which);
  const done = `${plural(cleared, "dead letter")} delivered or superseded.`;
  if (refused.length) throw new Error(`${cleared ? done : ""} ${number(refused.length)} still refused: ${refused[0]}`);
  return done;
}

async function drop(which, count) {
  const text = "The target will not get this. The notes themselves stay, and a replay can still send them.";
  if (!(await ask(`Drop ${plural(count, "dead letter")}?`, text, "Drop", "danger"))) return null;
  return `Dropped ${plural((await post("letters/drop", which)).dropped, "dead letter")}.`;
}

const letterRow = ({ id, sink, path, op, cause, parked_at, retry: isQueued }) =>
  h(
    "article.letter",
    { "data-key": `${sink} ${id}`, "aria-label": `${path} at ${sink}` },
    h(
      "div",
      h("a.mono", { href: href("event", { path, id }) }, path),
      h("p.cause", prose(cause)),
      h("small", `${op} for ${sink}, parked `, ago(parked_at), isQueued && ". A retry is queued."),
    ),
    h(
      "div.actions",
      button("Retry", () => retry({ sink, id })),
      button("Drop", () => drop({ sink, id }, 1), "danger"),
    ),
  );

async function replay({ name, shape }) {
  const check = (key, label) => h("label.check", h("input", { type: "checkbox", name: key }), label);
  const form = [
    h(
      "p",
      shape === "feed"
        ? "Its target gets these notes again, even those that it has."
        : "Its target is rebuilt from the stream.",
    ),
    h(
      "label",
      "Only what changed since",
      h("input", { name: "since", placeholder: "Everything" }),
      h("small", "An age such as 12h or 7d, a date, or a commit."),
    ),
    check("history", "Every version in order, not only the last"),
    check("dry_run", "Only estimate, and send nothing"),
  ];
  const chosen = await ask(`Replay into ${name}`, form, "Start");
  if (chosen) await post("sink/replay", { name, ...chosen });
}

function controlRow(sink, progress) {
  const isRunning = ["waiting", "running"].includes(progress?.state);
  const stop = () =>
    post("sink/stop-replay", { name: sink.name }).then(() => "Stopped. Starting the same replay again resumes it.");
  const actions = sinkActions(sink);
  const hasRunner = !["misconfigured", "stopped", "standby"].includes(sink.state);
  if (hasRunner || isRunning)
    actions.append(
      h(
        "span",
        { "data-key": "replay" },
        isRunning ? button("Stop replay", stop) : button("Replay", () => replay(sink)),
      ),
    );
  return h(
    "article.control",
    { "data-key": sink.name, "aria-label": sink.name },
    h(
      "div.identity",
      h("div.split", h("h3", sink.name), badge(sinkState(sink))),
      h(
        "p.muted",
        sink.backlog
          ? `${plural(sink.backlog, "event")} waiting. `
          : !sink.cause && !isRunning && "Nothing is waiting.",
        prose(sink.cause),
      ),
    ),
    actions,
    progress && h("div.replay", replayState(progress, isRunning)),
  );
}

function replayState({ state, done, total, unit, requests, seconds, refused, cause, fix }, isRunning) {
  const refusals = Object.entries(refused).map(([path, why]) => `${path}: ${why}`);
  if (state === "failed") return notice("bad", `The replay failed. ${cause}`, fix);
  if (isRunning) {
    return [
      h(
        "p",
        total ? `Replayed ${number(done)} of ${plural(total, unit)}. ` : "Getting ready. ",
        cause && `Waiting: ${cause}`,
      ),
      h("progress", { "aria-label": "Replay", value: done, max: total || 1 }),
    ];
  }
  if (requests !== null) {
    return notice(
      "busy",
      `A replay would send ${plural(total, unit)}: about ${plural(requests, "request")}${seconds ? ` and ${duration(seconds)}` : ""}.`,
    );
  }
  return refusals.length
    ? notice(
        "warn",
        `The replay is finished, but the target refused ${plural(refusals.length, "note")}.`,
        refusals.slice(0, 5).join(" "),
      )
    : notice("good", total ? `Replayed ${plural(total, unit)}.` : "There was nothing to replay.");
}
