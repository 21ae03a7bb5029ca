// The cards that show a run's totals, criteria and final report.

import { urlOf } from "./api.js";
import { h, region } from "./dom.js";
import { badge, cacheHits, cost, count, dollars, elapsed } from "./figures.js";

export const totals = () => region("dl.card.totals", drawTotals, figuresOf);
export const criteria = () => region("section.card.criteria", drawCriteria, criteriaOf);
export const outcome = () => region("section.card.outcome", drawOutcome, sectionsOf);

function drawTotals(figures) {
  return figures.map(([name, value, note]) =>
    h("div", h("dt", name), h("dd", h("b", value), h("small", note))),
  );
}

function drawCriteria(all) {
  const rows = all.length ? all.map(criterion) : h("p.empty", "The goal is not set yet.");
  return [h("h2", "Criteria"), rows];
}

function drawOutcome(sections) {
  return Object.entries(sections).map(
    ([name, texts]) => texts.length > 0 && [h("h2", name), texts.map((text) => h("p.prose", text))],
  );
}

function criteriaOf(run) {
  return run.criteria.map((each) => ({ ...each, folder: `runs/${run.id}/attachments` }));
}

function sectionsOf(run) {
  return {
    Milestones: run.milestones.length > 1 ? run.milestones.map(milestone) : [],
    "Work that remains": run.remaining_work,
    Report: run.result ? [run.result] : [],
    Objections: run.findings.filter((each) => each.blocking).map((each) => each.text),
    Remarks: run.findings.filter((each) => !each.blocking).map((each) => each.text),
    "Changed tests": run.changed_tests.map(
      ({ path, standing, quote }) => `${path}: ${standing}${quote ? `, by “${quote}”` : ""}`,
    ),
    Risks: run.risks,
    Assumptions: run.assumptions,
    Notices: run.notices,
  };
}

function milestone({ title, state, usage, criteria }) {
  return `${title}: ${state}, ${cost(usage)} (${criteria.join(", ")})`;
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

function criterion({ id, text, result, by, evidence, check, guard, regression: broken, ...more }) {
  return h(
    "details",
    { open: ["fail", "unverifiable"].includes(result) || broken || more.flaky ? "" : null },
    h("summary", h("span.muted", id), h("span.prose", withCode(text)), badge(result)),
    guard && h("p.muted", "It held before any work, so it proves none."),
    result === "pass" && by === "judge" && h("p.muted", "It is judged, not proved."),
    more.flaky && h("p.muted", "Its check is flaky: it both passed and failed on one commit."),
    broken && h("p.muted", `Broken by ${broken.agent}: ${broken.title}`),
    result !== "pass" && more.latest === "pass" && h("p.muted", "It holds as last checked."),
    more.any_machine && h("p.muted", `Platform waived: ${more.any_machine}`),
    check && !text.includes(check) && h("pre", `$ ${check}`),
    evidence ? h("pre", evidence) : h("p.muted", "Not judged yet."),
    more.attachments.map((each) => attachment(each, urlOf(`${more.folder}/${each.id}`))),
  );
}

function attachment({ name, media_type }, url) {
  const isImage = media_type.startsWith("image/");
  // A download leaves the token out of the address bar.
  const link = () => h("a", { href: url, download: name }, name);
  return h("p", isImage ? h("img", { src: url, alt: name }) : link());
}

function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));
}
