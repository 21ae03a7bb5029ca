// The page that lists all runs.

import { fill, h, region } from "./dom.js";
import { badge, cacheHits, cost, day, elapsed, folder } from "./figures.js";

const COLUMNS = ["State", "Run", "Criteria", "Cost", "Cache hits", "Time", "Started"];
const needsPerson = (run) => ["waiting", "paused"].includes(run.state);

export function runsPage(path) {
  const tally = h("span.muted");
  const list = h("div.card.runs");
  const heading = h(
    "div.row.columns",
    COLUMNS.map((name) => h("span", name)),
  );
  const rows = new Map();
  let runs = [];

  function show(latest) {
    const reordered = !runs.length || `${latest.map(idOf)}` !== `${runs.map(idOf)}`;
    runs = latest;
    tick();
    if (reordered) fill(list, runs.length ? [heading, runs.map(rowOf).map(elementOf)] : welcome());
    const running = runs.filter((run) => run.state === "running").length;
    const held = runs.filter(needsPerson).length;
    tally.textContent = `${runs.length} in all · ${running} running · ${held} waiting or paused`;
    document.title = `${held ? `(${held}) ` : ""}perennial`;
  }

  function tick() {
    for (const run of runs) rowOf(run).show({ ...run, time: run.usage && elapsed(run) });
  }

  function rowOf({ id }) {
    if (!rows.has(id)) {
      rows.set(id, region("a.row", cells));
      rows.get(id).element.href = `#/runs/${id}`;
    }
    return rows.get(id);
  }

  return { path, show, tick, element: h("div.page", h("header", h("h1", "Runs"), tally), list) };
}

const idOf = (run) => run.id;
const elementOf = (row) => row.element;
const welcome = () => h("p.empty", "No run yet. ", h("code", "perennial run TASK"), " starts one.");

function cells(run) {
  const about = [run.id, run.workspace && folder(run.workspace), run.reason].filter(Boolean);
  return [
    h("span", badge(run.state)),
    h("span.name", h("strong", run.title), h("small", about.join(" · "))),
    run.usage && [
      results(run.results),
      h("span", cost(run.usage)),
      h("span", cacheHits(run.usage)),
      h("span", run.time),
      h("span.muted", day(run.started_at)),
    ],
  ];
}

function results(all) {
  const passed = all.filter((result) => result === "pass").length;
  const state = all.includes("fail") ? "fail" : passed === all.length ? "pass" : "pending";
  return all.length
    ? h("span.toned", { "data-state": state }, `${passed} of ${all.length}`)
    : h("span", "–");
}
