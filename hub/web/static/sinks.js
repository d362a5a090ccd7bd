// What can be done to a sink. The Pipeline and the Dead letters page both offer it.

import { post } from "./api.js";
import { h } from "./dom.js";
import { ask, button, empty } from "./ui.js";

export const noSinks = () =>
  empty(
    "No sinks yet",
    "A sink sends your memory on to Notion, Google Docs, Slack, S3 or a webhook. Add one with `memstream sink add`.",
  );

export function sinkActions(sink) {
  const { name, state } = sink;
  const pause = (paused, done) => () => post("sink/pause", { name, paused }).then(() => done);
  const skip = async () => {
    const text = `The event that ${name} is stuck on becomes a dead letter, which you can retry later.`;
    if (!(await ask("Skip this event?", text, "Skip"))) return null;
    await post("sink/skip", { name });
    return "The event is parked as a dead letter.";
  };
  const isStuck = state === "blocked" || state === "retrying";
  return h(
    "div.actions",
    isStuck && h("span", { "data-key": "try" }, button("Try now", pause(false, `${name} is trying again.`), "primary")),
    isStuck && sink.event_id && h("span", { "data-key": "skip" }, button("Skip", skip)),
    state === "paused"
      ? button("Resume", pause(false, `${name} is resumed.`), "primary")
      : state !== "misconfigured" && button("Pause", pause(true, `${name} is paused. Its events wait.`)),
  );
}
