// Talking to the hub.

export class HubError extends Error {
  /** `status` is 0 when the hub did not answer. */
  constructor(status, details) {
    super(details.error);
    this.status = status;
    this.details = details;
  }
}

export function query(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

async function call(path, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem("key")}`, "content-type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new HubError(0, { error: "The hub does not answer. Start it with `memstream dashboard`." });
  });
  if (response.status === 401) location.replace(`/sign-in${location.hash}`);
  const result = await response.json().catch(() => null);
  if (response.ok && result) return result;
  throw new HubError(
    response.status,
    result ?? { error: `The hub answered ${response.status} ${response.statusText}.` },
  );
}

export const get = (path, values = {}) => call(path + query(values));
export const post = (path, values = {}) => call(path, { method: "POST", body: JSON.stringify(values) });

const waiting = new Set();

/** Make every live part of the page look again now. */
export function refresh() {
  for (const wake of [...waiting]) wake();
}
document.addEventListener("visibilitychange", () => document.hidden || refresh());

/** Run `job` now, and again after each pause while the page is in view, until `signal` ends it. */
export async function repeat(signal, seconds, job) {
  while (!signal.aborted) {
    const { promise, resolve } = Promise.withResolvers();
    waiting.add(resolve);
    await job();
    const timer = setTimeout(() => document.hidden || resolve(), seconds * 1000);
    await promise;
    clearTimeout(timer);
    waiting.delete(resolve);
  }
}
