// One agent's conversation: its last page first, earlier ones on request, new ones as they come.

import { get } from "./api.js";
import { fill, fold, h } from "./dom.js";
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
    const talk = current;
    talk.behind = true;
    if (talk.reading) return;
    talk.reading = true;
    try {
      while (talk.behind && talk === current) {
        talk.behind = false;
        const page = await get(talk.path + (talk.end === null ? "" : `?after=${talk.end}`));
        if (talk === current) append(talk, page);
      }
    } finally {
      talk.reading = false;
    }
  }

  function append(talk, page) {
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    if (talk.end === null) fill(element, earlier(talk, page.start));
    element.append(...rows(talk, page.items));
    if (atEnd || talk.end === null) element.scrollTop = element.scrollHeight;
    talk.end = page.end;
    talk.behind ||= page.end < page.length;
    onFigures({ title: talk.title, curve: page.curve, usage: page.usage });
  }

  return { element, open, catchUp };
}

function earlier(talk, start) {
  if (!start) return "";
  return more("Show earlier", async () => {
    const page = await get(`${talk.path}?before=${start}`);
    return [earlier(talk, page.start), ...rows(talk, page.items)];
  });
}

function spill(path, label, offset) {
  return more(label, async () => {
    const { text, next } = await get(`${path}?offset=${offset}`);
    return [h("pre.spill", text), next === null ? "" : spill(path, "Show more", next)];
  });
}

/** A button that gives way to what it loads. */
function more(label, load) {
  const button = h(
    "button.more",
    { onclick: async () => button.replaceWith(...(await load())) },
    label,
  );
  return button;
}

function rows(talk, items) {
  return items.flatMap((item) => {
    if (item.kind === "result") return settle(talk, item) ?? [];
    return h(`div.item.${item.kind}`, h("time", clock(item.at)), content(talk, item));
  });
}

function content(talk, item) {
  if (item.kind === "call") return call(talk, item);
  if (FOLDED.includes(item.kind)) {
    return fold("details", gist(item.kind, item.text), () => h("pre", item.text));
  }
  return h(
    "p.prose",
    item.ending && h("b.toned", { "data-state": item.ending }, item.ending),
    item.text,
  );
}

function call(talk, item) {
  const values = Object.entries(item.arguments).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  const body = h(
    "div",
    values.map(([name, value]) => [h("small", name), h("pre", value)]),
  );
  const details = fold("details", gist(item.tool, values[0]?.[1] ?? ""), () => body);
  talk.calls.set(item.call, { summary: details.firstChild, body });
  return details;
}

/** A result goes under its call. */
function settle(talk, { call, text, failed, spilled }) {
  const { summary, body } = talk.calls.get(call);
  body.append(h("small", "result"), h("pre", text));
  if (failed) summary.append(h("span.toned", { "data-state": "failed" }, "failed"));
  if (spilled) {
    const label = `Show all ${spilled.toLocaleString("en")} characters`;
    summary.append(h("span.muted", "spilled"));
    body.append(spill(`${talk.path}/spills/${call}`, label, 0));
  }
}

function gist(label, text) {
  return [h("b", label), h("span.gist", text.slice(0, 200))];
}
