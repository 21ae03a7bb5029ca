// Formats numbers, times and states for display.

import { h } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (number) => compact.format(number);
export const exact = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capitalized = (word) => word[0].toUpperCase() + word.slice(1);
export const percent = (share) => `${100 * share}%`;
export const now = () => Date.now() / 1000;
export const clock = (at) => new Date(at * 1000).toTimeString().slice(0, 8);
export const folder = (path) => path.split("/").pop();
export const cost = (usage) => dollars(usage.cost_usd, usage.cost_is_lower_bound);

/** A run that nobody works on is not shown as running, whatever its log says. */
export const stateOf = (run) => (run.stalled ? "stalled" : run.state);

export function dollars(usd, atLeast = false) {
  return usd === null ? "unknown" : `${atLeast ? "≥ " : ""}$${usd.toFixed(2)}`;
}

const tokensSent = (usage) =>
  usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
export const tokens = (usage) => tokensSent(usage) + usage.output_tokens;

export function cacheHits(usage) {
  const sent = tokensSent(usage);
  return sent ? `${Math.round((100 * usage.cache_read_tokens) / sent)}%` : "–";
}

export function elapsed(run) {
  return run.stalled ? "–" : duration(run.seconds + (run.resting ? 0 : now() - run.at));
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const minutes = Math.floor(whole / 60);
  const padded = (number) => String(number % 60).padStart(2, "0");
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${padded(minutes)}m`;
  return minutes ? `${minutes}m ${padded(whole)}s` : `${whole}s`;
}

export function day(at) {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  return new Date(at * 1000).toLocaleString([], { ...style, hourCycle: "h23" });
}

export function badge(state) {
  return h("span.badge", { "data-state": state }, state.replace("_", " "));
}
