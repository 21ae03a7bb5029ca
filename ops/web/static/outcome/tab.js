// The tab that a run opens on: what is proved, what is not, and what to know before taking it.

import { tabLink } from "../address.js";
import { elementOf, h, prose, region } from "../dom.js";
import { badge, cost } from "../figures.js";
import { output } from "../output.js";
import { followUpBox, sayBox } from "../steering/message.js";
import { activity } from "./activity.js";
import { holdingsChart } from "./chart.js";
import { criteria } from "./criteria.js";
import { delivery } from "./delivery.js";

const TEST_STANDINGS = {
  foreseen: () => "The plan foresaw this.",
  cleared: (quote) => `The judge cleared it, quoting “${quote}”`,
  doubted: () => "A pass rests on it, and only you can clear it.",
  harmless: () => "No pass rests on it.",
};

export function outcomeTab(context) {
  const main = [
    card("Brief", (run) => [run.wanted], brief),
    card("Milestones", (run) => (run.milestones.length > 1 ? run.milestones : []), milestone),
    criteria(context.path),
    card("The judge's findings", (run) => run.findings, finding),
    card("Changed tests", (run) => run.changed_tests, changedTest),
    card("Open risks", (run) => run.risks),
    card("Work that remains", (run) => run.remaining_work),
    card("Assumptions", (run) => run.assumptions),
    card("Notices", (run) => run.notices),
    card("The agents' own account", (run) => (run.result ? [run.result] : [])),
    card("For whoever takes over", (run) => run.handover),
  ];
  const side = [
    sayBox(context),
    followUpBox(context),
    holdingsChart(),
    delivery(context),
    activity(),
  ];
  return {
    element: h(
      "div.split",
      h("div.stack", main.map(elementOf)),
      h("div.stack", side.map(elementOf)),
    ),
    show: (run) => [...main, ...side].forEach((part) => part.show(run)),
  };
}

/** A card that is left out when it has no items. */
function card(title, itemsOf, drawItem = prose) {
  const draw = (items) => items.length > 0 && [h("h2", title), items.map(drawItem)];
  return region("section.card.notes", draw, itemsOf);
}

function brief({ goal, markdown, acceptance, boundaries, protect, only }) {
  const hasMore = [acceptance, boundaries, protect, only].some((items) => items.length > 0);
  return [
    h("div.goal", { tabindex: 0 }, prose(goal)),
    hasMore &&
      h("details", h("summary", h("span.muted", "Acceptance and boundaries")), prose(markdown)),
  ];
}

function milestone({ title, state, usage, criteria }) {
  const facts = h("small", `${criteria.join(", ")} · ${cost(usage)}`);
  return h("div.line", prose(title), facts, badge(state));
}

function finding({ text, blocking, path, quote, evidence, spans }) {
  return h(
    "div.finding",
    h("div.line", prose(text), badge(blocking ? "objection" : "remark")),
    path && h("p", fileLink(path)),
    quote && h("pre", quote),
    evidence && output(evidence, spans),
  );
}

function changedTest({ path, status, standing, quote }) {
  const words = h("p.prose", fileLink(path), ` was ${status}. `, TEST_STANDINGS[standing](quote));
  return h("div.line", words, badge(standing));
}

const fileLink = (path) => h("a", { href: tabLink("changes", { file: path }) }, h("code", path));
