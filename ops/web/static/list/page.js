// The list of runs, with those that need the person first.

import { choose, current, linkTo } from "../address.js";
import { elementOf, fill, h, keyed, region } from "../dom.js";
import {
  badge,
  cacheHits,
  capitalized,
  cost,
  day,
  elapsed,
  folder,
  now,
  stateOf,
} from "../figures.js";
import { openNewRun } from "./new_run.js";

const COLUMNS = ["Criteria", "Cost", "Cache hits", "Time", "Started"];
// Nothing records that the person has seen a failure, so it steps back after a while.
const FELL_SHORT_SECONDS = 3 * 86_400;
const hasJustFallenShort = (run) =>
  ["not_achieved", "failed"].includes(run.state) && now() - run.ended_at < FELL_SHORT_SECONDS;
const needsPerson = (run) => run.needs_person || run.stalled || hasJustFallenShort(run);
const GROUPS = {
  "Needs you": needsPerson,
  "At work": (run) => ["running", "waiting"].includes(run.state),
  Finished: () => true,
};
const FILTERS = {
  repository: (run) => run.repository,
  state: stateOf,
  owner: (run) => run.started_by,
};

export function listPage() {
  let runs = [];
  const filters = Object.keys(FILTERS).map(filter);
  const groups = Object.keys(GROUPS).map(group);
  const nothing = region("div.card", (text) => text && h("p.empty", text));

  function draw() {
    const { chosen } = current();
    const fits = (run) =>
      Object.entries(FILTERS).every(([name, of]) => !chosen[name] || chosen[name] === of(run));
    const shown = runs.filter(fits);
    const grouped = Object.groupBy(shown, (run) => Object.keys(GROUPS).find((n) => GROUPS[n](run)));
    for (const each of filters) each.show(runs, chosen);
    for (const each of groups) each.show(grouped);
    nothing.show(shown.length ? "" : runs.length ? "No run fits these filters." : "No run yet.");
    const held = runs.filter(needsPerson).length;
    document.title = `${held ? `(${held}) ` : ""}perennial`;
  }

  const start = h("button.primary", { onclick: () => openNewRun(runs) }, "New run");
  const element = h(
    "div.page",
    h("header", h("h1", "Runs"), h("div.controls", filters.map(elementOf), start)),
    groups.map(elementOf),
    nothing.element,
  );
  return { element, draw, tick: draw, position: () => 0, show: (all) => ((runs = all), draw()) };
}

function filter(name) {
  const options = region("select", (values) => [
    h("option", { value: "" }, `Any ${name}`),
    values.map((value) =>
      h("option", { value }, name === "state" ? value.replace("_", " ") : value),
    ),
  ]);
  const { element } = options;
  element.ariaLabel = capitalized(name);
  element.addEventListener("change", () => choose({ [name]: element.value }));

  function show(runs, chosen) {
    options.show([...new Set([...runs.map(FILTERS[name]), chosen[name]])].filter(Boolean).sort());
    if (element.value !== (chosen[name] ?? "")) element.value = chosen[name] ?? "";
  }
  return { element, show };
}

function group(name) {
  const heading = h("h2");
  const rows = keyed("div", row);
  const columns = h(
    "div.row.columns",
    heading,
    COLUMNS.map((column) => h("span", column)),
  );
  const element = h("section.card.runs", { "aria-label": name }, columns, rows.element);

  function show(grouped) {
    const runs = grouped[name] ?? [];
    element.hidden = !runs.length;
    fill(heading, name, h("small", `${runs.length}`));
    rows.show(runs.map((run) => ({ ...run, time: run.usage && elapsed(run) })));
  }
  return { element, show };
}

function row({ id }) {
  const made = region("a.row", cells);
  made.element.href = linkTo({ run: id });
  return made;
}

function cells(run) {
  const where = run.repository && folder(run.repository);
  const about = [run.id, where, run.stalled ?? run.reason].filter(Boolean);
  return [
    h("span", badge(stateOf(run))),
    h("span.name", h("strong", run.title), h("small", about.join(" · "))),
    run.usage && [
      holding(run.standings),
      h("span", cost(run.usage)),
      h("span", cacheHits(run.usage)),
      h("span", run.time),
      h("span.muted", day(run.started_at)),
    ],
  ];
}

function holding(standings) {
  const held = standings.filter((each) => ["holding", "judged", "proved"].includes(each)).length;
  const hasFailure = standings.includes("broken") || standings.includes("failed");
  const state = hasFailure ? "fail" : held === standings.length ? "pass" : "pending";
  return standings.length
    ? h("span.toned", { "data-state": state }, `${held} of ${standings.length}`)
    : h("span", "–");
}
