// The page for one run, updated live.

import { get, post } from "./api.js";
import { composer, controls, questions } from "./controls.js";
import { contextCurve } from "./curve.js";
import { diffPane } from "./diff.js";
import { h, notify, region } from "./dom.js";
import { badge, folder } from "./figures.js";
import { criteria, outcome, totals } from "./summary.js";
import { timeline } from "./timeline.js";
import { transcriptPane } from "./transcript.js";

export function runPage(path) {
  const agents = new Map();
  let run, selected;

  const heading = region("div.heading", drawHeading);
  const buttons = controls(act);
  const asked = questions(act);
  const figures = totals();
  const lanes = timeline(select);
  const curve = contextCurve();
  const transcript = transcriptPane(curve.show);
  const diff = diffPane(() => get(`${path}/diff`));
  const messageBox = composer(act);
  const goal = criteria();
  const report = outcome();
  const panes = tabs({ Transcript: [transcript.element, messageBox.element], Diff: diff.element }, () =>
    diff.show(run.commit),
  );

  async function act(action) {
    notify((await post(path, action)).notices.join(" "));
  }

  function select(id) {
    selected = id;
    transcript.open(`${path}/agents/${encodeURIComponent(id)}`, agents.get(id));
    messageBox.show(run, agents.get(id));
    lanes.select(id);
  }

  function show(update) {
    run = update;
    for (const agent of run.agents) agents.set(agent.id, agent);
    const { id, title, state, reason, workspace, branch } = run;
    document.title = `${title} · ${state.replace("_", " ")}`;
    heading.show({ id, title, state, workspace, branch, reason: run.question ? "" : reason });
    for (const part of [buttons, asked, figures, goal, report]) part.show(run);
    lanes.show(run, agents);
    diff.show(run.commit);
    if (!selected && agents.size) select(defaultAgent([...agents.values()]).id);
    else if (run.agents.some((agent) => agent.id === selected)) transcript.catchUp();
    messageBox.show(run, agents.get(selected));
  }

  function tick() {
    if (run.resting) return;
    figures.show(run);
    lanes.draw();
  }

  const element = h(
    "div.page",
    h("header", heading.element, buttons.element),
    asked.element,
    figures.element,
    h(
      "div.split",
      h("div.stack", lanes.element, panes),
      h("div.stack", curve.element, goal.element, report.element),
    ),
  );
  return { path, element, show, tick };
}

function defaultAgent(agents) {
  return agents.findLast((agent) => !agent.parent && agent.role !== "judge") ?? agents[0];
}

function drawHeading(run) {
  return [
    h("div.title", h("h1", run.title), badge(run.state)),
    h(
      "p.muted",
      h("span", { title: run.workspace }, folder(run.workspace)),
      " · ",
      h("code", run.branch),
    ),
    run.reason && h("p.reason", run.reason),
  ];
}

function tabs(contents, onSwitch) {
  const names = Object.keys(contents);
  const panes = names.map((name) => h("div", contents[name]));
  const buttons = names.map((name, n) =>
    h("button", { onclick: () => (choose(n), onSwitch()) }, name),
  );
  function choose(chosen) {
    panes.forEach((pane, n) => (pane.hidden = n !== chosen));
    buttons.forEach((button, n) => button.setAttribute("aria-pressed", n === chosen));
  }
  choose(0);
  return h("section.card", h("div.tabs", buttons), panes);
}
