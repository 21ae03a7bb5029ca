// One agent's conversation: its last page first, earlier ones on request, new ones as they come.

import { get } from "./api.js";
import { fill, h, lazyDetails } from "./dom.js";
import { clock } from "./figures.js";

const FOLDED = ["opening", "generation", "told", "thinking"];

export function transcriptPane(onFigures) {
  const element = h("div.transcript", { role: "log", "aria-label": "Transcript", tabindex: 0 });
  let current;
  fill(element, h("p.empty", "No agent has started yet."));

  function open(path, agent) {
    if (current?.path === path) return;
    current = { path, title: agent.title, calls: new Map(), end: null, reading: false };
    catchUp();
  }

  /** Reads one page at a time, in order, however often it is called meanwhile. */
  async function catchUp() {
    const log = current;
    log.behind = true;
    if (log.reading) return;
    log.reading = true;
    try {
      while (log.behind && log === current) {
        log.behind = false;
        const page = await get(log.path + (log.end === null ? "" : `?after=${log.end}`));
        if (log === current) append(log, page);
      }
    } finally {
      log.reading = false;
    }
  }

  function append(log, page) {
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    if (log.end === null) fill(element, earlier(log, page.start));
    element.append(...rows(log, page.items));
    if (atEnd || log.end === null) element.scrollTop = element.scrollHeight;
    log.end = page.end;
    log.behind ||= page.end < page.length;
    onFigures({ title: log.title, curve: page.curve, usage: page.usage });
  }

  return { element, open, catchUp };
}

function earlier(log, start) {
  if (!start) return "";
  return loadButton("Show earlier", async () => {
    const page = await get(`${log.path}?before=${start}`);
    return [earlier(log, page.start), ...rows(log, page.items)];
  });
}

function spill(path, label, offset) {
  return loadButton(label, async () => {
    const { text, next } = await get(`${path}?offset=${offset}`);
    return [h("pre.spill", text), next === null ? "" : spill(path, "Show more", next)];
  });
}

/** A button that is replaced by the content that it loads. */
function loadButton(label, load) {
  const onclick = async () => button.replaceWith(...(await load()));
  const button = h("button.more", { onclick }, label);
  return button;
}

function rows(log, items) {
  return items.flatMap((item) => {
    if (item.kind === "result") return attachResult(log, item) ?? [];
    return h(`div.item.${item.kind}`, h("time", clock(item.at)), content(log, item));
  });
}

function content(log, item) {
  if (item.kind === "call") return call(log, item);
  if (FOLDED.includes(item.kind)) {
    return lazyDetails("details", preview(item.kind, item.text), () => h("pre", item.text));
  }
  return h(
    "p.prose",
    item.ending && h("b.toned", { "data-state": item.ending }, item.ending),
    item.text,
  );
}

function call(log, item) {
  const values = Object.entries(item.arguments).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  const body = h(
    "div",
    values.map(([name, value]) => [h("small", name), h("pre", value)]),
  );
  const details = lazyDetails("details", preview(item.tool, values[0]?.[1] ?? ""), () => body);
  log.calls.set(item.call, { summary: details.firstChild, body });
  return details;
}

/** Shows a tool's result under the call that produced it. */
function attachResult(log, { call, text, failed, spilled }) {
  const { summary, body } = log.calls.get(call);
  body.append(h("small", "result"), h("pre", text));
  if (failed) summary.append(h("span.toned", { "data-state": "failed" }, "failed"));
  if (spilled) {
    const label = `Show all ${spilled.toLocaleString("en")} characters`;
    summary.append(h("span.muted", "spilled"));
    body.append(spill(`${log.path}/spills/${call}`, label, 0));
  }
}

function preview(label, text) {
  return [h("b", label), h("span.gist", text.slice(0, 200))];
}
