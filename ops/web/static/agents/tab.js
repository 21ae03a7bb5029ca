// The tab that shows who did what: the time line, and the chosen agent's transcript.

import { choose } from "../address.js";
import { fill, h } from "../dom.js";
import { sayBox } from "../steering/message.js";
import { contextCurve } from "./curve.js";
import { transcriptSearch } from "./search.js";
import { timeline } from "./timeline.js";
import { transcriptPane } from "./transcript.js";

export function agentsTab(context) {
  const lanes = timeline((agent) => choose({ agent, at: "" }));
  const curve = contextCurve();
  const transcript = transcriptPane(context.path, curve.show);
  const search = transcriptSearch(context.path);
  const [heading, footer] = [h("h2"), h("div")];
  const boxes = new Map(); // By agent, so that what was typed for one never goes to another.
  let usual;

  function boxFor(agent) {
    const to = agent.kind === "subagent" ? agent : null;
    if (!boxes.has(to?.id)) boxes.set(to?.id, sayBox(context, to));
    return boxes.get(to?.id);
  }

  function show(run, chosen) {
    usual ??= [...run.lanes.values()].findLast((agent) => agent.kind === "step")?.id;
    const agent = run.lanes.get(chosen.agent) ?? run.lanes.get(usual);
    lanes.show(run, agent?.id);
    if (!agent) return;
    if (heading.textContent !== agent.name) fill(heading, agent.name);
    transcript.show(agent, chosen);
    search.show(run, agent, chosen);
    const box = boxFor(agent);
    box.show(run);
    if (!box.element.isConnected) fill(footer, box.element);
  }

  const conversation = h("section.card", heading, transcript.element, footer);
  const side = h("div.stack", search.element, curve.element);
  return {
    element: h("div.stack", lanes.element, h("div.split", conversation, side)),
    show,
    tick: lanes.draw,
  };
}
