// The page of one run: what needs the person, its totals, and three tabs.

import { current, tabLink } from "./address.js";
import { agentsTab } from "./agents/tab.js";
import { get, post } from "./api.js";
import { changesTab } from "./changes/tab.js";
import { elementOf, h, notify, prose, region } from "./dom.js";
import { badge, capitalized, exact, folder, plural, stateOf } from "./figures.js";
import { outcomeTab } from "./outcome/tab.js";
import { totals } from "./outcome/totals.js";
import { controls } from "./steering/controls.js";
import { questions } from "./steering/questions.js";
import { resumeBanner } from "./steering/resume.js";

export function runPage(path) {
  let run;

  /** Sends an action with the position that the page shows. The server refuses a stale one. */
  async function act(action, receipt) {
    const catchUp = () => get(path, { after: run.position }).then(show, () => {});
    const { notices } = await post(path, { seen: run.position, ...action }).finally(catchUp);
    notify(notices.join("\n") || receipt, { isReceipt: !notices.length });
  }

  const context = { path, act, latest: () => run };
  const heading = region("div.heading", drawHeading, headingOf);
  const buttons = controls(context);
  const figures = totals();
  const banners = [resumeBanner(context), questions(context)];
  const tabs = {
    outcome: outcomeTab(context),
    changes: changesTab(context),
    agents: agentsTab(context),
  };
  const links = Object.fromEntries(Object.keys(tabs).map((name) => [name, linkToTab(name)]));
  const openTab = () => (Object.hasOwn(tabs, current().tab) ? current().tab : "outcome");

  function show(update) {
    if (run && update.after_position > 0 && update.position < run.position) return;
    run = merged(run, update);
    document.title = `${run.title} · ${stateOf(run).replace("_", " ")}`;
    for (const part of [heading, buttons, figures, ...banners]) part.show(run);
    draw();
  }

  function draw() {
    if (`runs/${current().run}` !== path) return; // An action's reply can come after it was left.
    const counts = {
      changes: run.pieces && plural(run.pieces, "piece"),
      agents: run.lanes.size && exact(run.lanes.size),
    };
    for (const [name, link] of Object.entries(links)) {
      const isOpen = name === openTab();
      tabs[name].element.hidden = !isOpen;
      link.show(counts[name]);
      link.element.ariaCurrent = isOpen ? "page" : null;
      if (isOpen) link.element.href = location.hash; // So that the tab is found as it was left.
    }
    tabs[openTab()].show(run, current().chosen);
  }

  function tick() {
    if (run.resting) return;
    figures.show(run);
    tabs[openTab()].tick?.();
  }

  const element = h(
    "div.page",
    h("header", heading.element, buttons.element),
    banners.map(elementOf),
    figures.element,
    h("nav.tabs", { "aria-label": "Parts of the run" }, Object.values(links).map(elementOf)),
    Object.values(tabs).map(elementOf),
  );
  return { element, show, draw, tick, position: () => run?.position ?? 0 };
}

/** An update has only the agents and the activity that are new, unless it starts from nothing. */
function merged(before, update) {
  const { started, events } =
    before && update.after_position ? before : { started: new Map(), events: new Map() };
  for (const agent of update.agents) started.set(agent.id, agent);
  for (const event of update.activity) events.set(event.position, event);
  const lanes = new Map([...started, ...update.queued.map((agent) => [agent.id, agent])]);
  // The server's clock may differ from this one, so time is counted from the update's arrival.
  return { ...update, started, events, lanes, at: Date.now() / 1000 };
}

function linkToTab(name) {
  const link = region("a", (count) => [capitalized(name), count && h("small", count)]);
  link.element.href = tabLink(name);
  return link;
}

function headingOf(run) {
  const { id, title, workspace, branch, started_by, read_only } = run;
  const isInBanner = run.state === "paused" || run.question || run.stalled;
  const reason = isInBanner ? "" : run.reason;
  return { id, title, workspace, branch, started_by, read_only, reason, state: stateOf(run) };
}

function drawHeading(run) {
  const facts = [
    h("span", { title: run.workspace }, folder(run.workspace)),
    h("code", run.branch),
    run.started_by,
    run.read_only && "read-only",
  ];
  return [
    h("div.title", h("h1", { dir: "auto" }, run.title), badge(run.state)),
    h(
      "p.muted",
      facts.filter(Boolean).map((fact, n) => [n > 0 && " · ", fact]),
    ),
    run.reason && prose(run.reason),
  ];
}
