// One agent's conversation: its last page first, earlier ones on request, new ones as they come.

import { get } from "../api.js";
import { fill, h, loadButton } from "../dom.js";
import { rows } from "./items.js";

const ENTRIES_AFTER_MATCH = 30;

export function transcriptPane(runPath, onFigures) {
  const element = h("div.transcript", { role: "log", "aria-label": "Transcript", tabindex: 0 });
  let current;
  fill(element, h("p.empty", "No agent has started yet."));

  /** Opens at the place `at` if that is given, and otherwise follows the end. */
  function show(agent, { at, find }) {
    const path = `${runPath}/agents/${encodeURIComponent(agent.id)}`;
    if (!(current?.path === path && current.at === at && current.find === find)) {
      // Nothing of the last agent may stay under this one's name, even if the request fails.
      current = { path, at, find, calls: new Map(), end: null, follows: !at };
      fill(element, h("p.empty", "Loading…"));
      onFigures(null);
    }
    const isNews = current.agent !== agent && current.follows;
    current.agent = agent;
    if (isNews || current.end === null) catchUp(current);
  }

  /** Reads one page at a time, in order, however often it is called meanwhile. */
  async function catchUp(log) {
    log.behind = true;
    if (log.reading) return;
    log.reading = true;
    try {
      while (log.behind && log === current) {
        log.behind = false;
        const first = log.at ? { before: Number(log.at) + ENTRIES_AFTER_MATCH } : {};
        const page = await get(log.path, log.end === null ? first : { after: log.end });
        if (log === current) append(log, page);
        if (!log.follows) break;
      }
    } catch (error) {
      log.agent = null; // The next update tries again.
      if (log === current && log.end === null) fill(element, h("p.empty", error.message));
    } finally {
      log.reading = false;
    }
  }

  function append(log, page) {
    const isFirst = log.end === null;
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    if (isFirst) fill(element, earlier(log, page.start));
    element.append(...rows(log, page.items));
    if (isFirst && log.at) reveal(log.at);
    else if (isFirst || (atEnd && log.follows)) element.scrollTop = element.scrollHeight;
    log.end = page.end;
    log.follows ||= page.end === page.length;
    log.behind ||= page.end < page.length;
    if (!log.follows) element.append(loadButton("Show later", () => catchUp(log)));
    onFigures({ curve: page.curve, usage: page.usage });
  }

  function reveal(place) {
    const found = element.querySelectorAll(`[data-places~="${Number(place)}"]`);
    for (const item of found) {
      item.classList.add("found");
      item.querySelector("details")?.setAttribute("open", "");
    }
    element.scrollTop = found[0]?.offsetTop - 40;
    element.scrollIntoView({ block: "nearest" });
  }

  return { element, show };
}

function earlier(log, start) {
  if (!start) return "";
  return loadButton("Show earlier", async () => {
    const page = await get(log.path, { before: start });
    return [earlier(log, page.start), rows(log, page.items)];
  });
}
