// Draws the items of a transcript.

import { urlOf } from "../api.js";
import { h, lazyDetails } from "../dom.js";
import { clock, exact } from "../figures.js";
import { marked, output, wholeOutput } from "../output.js";

const FOLDED = ["opening", "generation", "told"];

/** `log` has the agent's `path`, the text to `find`, and the `calls` that await their results. */
export function rows(log, items) {
  return items.flatMap((item) => {
    if (item.kind === "result") return attachResult(log, item) ?? [];
    const row = h(
      `div.item.${item.kind}`,
      { "data-places": item.place },
      h("time", clock(item.at)),
    );
    row.append(item.kind === "call" ? call(log, item, row) : words(log, item));
    return row;
  });
}

function words({ find }, { kind, text, ending }) {
  if (FOLDED.includes(kind)) {
    return lazyDetails("details", preview(kind, text), () => output(text, null, find));
  }
  const label =
    kind === "thinking"
      ? h("b", "reasoning")
      : ending && h("b.toned", { "data-state": ending }, ending);
  return h("p.prose", { dir: "auto" }, label, marked(text, find));
}

function call(log, item, row) {
  const values = Object.entries(item.arguments).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  const body = h(
    "div",
    values.map(([name, value]) => [h("small", name), output(value, null, log.find)]),
  );
  const details = lazyDetails("details", preview(item.tool, values[0]?.[1] ?? ""), () => body);
  log.calls.set(item.call, { row, details, body });
  return details;
}

/** Shows a tool's result under the call that produced it. */
function attachResult(
  { path, find, calls, at },
  { call, place, text, spans, failed, spilled, image },
) {
  if (!calls.has(call)) return;
  const { row, details, body } = calls.get(call);
  row.dataset.places += ` ${place}`;
  body.append(h("small", "result"), output(text, spans, find));
  if (failed) details.firstChild.append(h("span.toned", { "data-state": "failed" }, "failed"));
  if (image) {
    const attributes = { src: urlOf(`${path}/images/${call}`), alt: "The image that it saw" };
    row.append(h("img", { ...attributes, loading: "lazy" }));
  }
  if (spilled) {
    const label = h("span", `All ${exact(spilled)} characters`);
    const whole = lazyDetails("details.whole", label, () =>
      wholeOutput(`${path}/spills/${call}`, find),
    );
    whole.open = at === `${place}`;
    details.firstChild.append(h("span.muted", "spilled"));
    body.append(whole);
  }
}

function preview(label, text) {
  return [h("b", label), h("span.gist", text.slice(0, 200))];
}
