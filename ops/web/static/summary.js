// What a run has spent, and what it has to show for it.

import { h, region } from "./dom.js";
import { badge, cacheHits, cost, count, dollars, elapsed } from "./figures.js";

export function totals() {
  const { element, show } = region("dl.card.totals", (figures) =>
    figures.map(([name, value, note]) =>
      h("div", h("dt", name), h("dd", h("b", value), h("small", note))),
    ),
  );
  return { element, show: (run) => show(figuresOf(run)) };
}

export function criteria() {
  const { element, show } = region("section.card.criteria", (all) => [
    h("h2", "Criteria"),
    all.length ? all.map(criterion) : h("p.empty", "The goal is not set yet."),
  ]);
  return { element, show: (run) => show(run.criteria) };
}

export function outcome() {
  const { element, show } = region("section.card.outcome", (sections) =>
    Object.entries(sections).map(
      ([name, texts]) =>
        texts.length > 0 && [h("h2", name), texts.map((text) => h("p.prose", text))],
    ),
  );
  const sectionsOf = (run) => ({
    Report: run.result ? [run.result] : [],
    Risks: run.risks,
    Assumptions: run.assumptions,
  });
  return { element, show: (run) => show(sectionsOf(run)) };
}

function figuresOf(run) {
  const { usage, limits } = run;
  const read = usage.cache_read_tokens;
  const sent = usage.input_tokens + read + usage.cache_write_tokens;
  return [
    ["Cost", cost(usage), limits.usd === null ? "no budget" : `of ${dollars(limits.usd)}`],
    [
      "Cache hits",
      cacheHits(usage),
      `${count(read)} read, ${count(usage.cache_write_tokens)} written`,
    ],
    ["Tokens", count(sent + usage.output_tokens), `${count(usage.output_tokens)} of output`],
    ["Time", elapsed(run), !run.resting && run.step && `at step ${run.step}`],
  ];
}

function criterion({ id, text, result, evidence, check, guard }) {
  return h(
    "details",
    { open: ["fail", "unverifiable"].includes(result) ? "" : null },
    h("summary", h("span.muted", id), h("span.prose", withCode(text)), badge(result)),
    guard && h("p.muted", "It held before any work, so it proves none."),
    check && !text.includes(check) && h("pre", `$ ${check}`),
    evidence ? h("pre", evidence) : h("p.muted", "Not judged yet."),
  );
}

function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));
}
