// Small charts of equal spans of time, oldest first.

import { h } from "./dom.js";

const HEIGHT = 32;

function figure(label, summary, values, shapes) {
  const frame = { viewBox: `0 0 ${values.length} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" };
  return h("figure.chart", h("figcaption", h("span", label), h("span", summary)), h("svg", frame, shapes));
}

/** `least` is the value that fills the chart when none is higher, so that noise stays small. */
function heights(values, least) {
  const top = Math.max(least, ...values);
  return values.map((value) => (HEIGHT - (value / top) * (HEIGHT - 2)).toFixed(1));
}

export function bars(label, summary, values) {
  const outline = heights(values, 4).map((y, x) => (values[x] ? `M${x + 0.15} ${HEIGHT}V${y}h.7V${HEIGHT}z` : ""));
  return figure(label, summary, values, h("path.bars", { d: outline.join("") }));
}

export function area(label, summary, values) {
  const step = values.length / (values.length - 1);
  const line = heights(values, 10)
    .map((y, x) => `${(x * step).toFixed(1)} ${y}`)
    .join("L");
  const fill = `M0 ${HEIGHT}L${line}V${HEIGHT}z`;
  return figure(
    label,
    summary,
    values,
    values.some(Boolean) && [h("path.area", { d: fill }), h("path.line", { d: `M${line}` })],
  );
}
