// The tree of agents on a time line. Only visible rows are drawn, as there can be thousands.

import { fill, h } from "../dom.js";
import { dollars, duration, exact, now, percent } from "../figures.js";

const LANE_PIXELS = 28;
const LANES_DRAWN = 14;

export function timeline(onSelect) {
  const heading = h("h2");
  const steps = h("div.track");
  const length = h("span.cost");
  const sheet = h("div.sheet");
  const list = h(
    "div.lanes",
    {
      role: "listbox",
      "aria-label": "Agents",
      tabindex: 0,
      onscroll: draw,
      onkeydown,
      onpointerup,
    },
    sheet,
  );
  let run, agents, selected;
  let order = [];

  function show(latest, chosen) {
    if (latest.lanes !== agents) order = inTreeOrder(latest.lanes);
    [run, agents] = [latest, latest.lanes];
    fill(heading, "Agents", h("small", exact(agents.size)));
    sheet.style.height = `${order.length * LANE_PIXELS}px`;
    if (chosen !== selected) scrollTo((selected = chosen));
    draw();
  }

  function draw() {
    const { from: start, to, stops } = run.axis;
    const end = run.resting ? to : to + now() - run.at;
    // The axis counts the time in which it worked, so a night's pause takes no room.
    const within = (at, low, high) => Math.min(Math.max(at, low), high) - low;
    const worked = (at) =>
      stops.reduce((sum, stop) => sum - within(at, ...stop), within(at, start, end));
    const share = (at) => Math.max(0, worked(at ?? end)) / (worked(end) || 1);
    const span = (from, to) => ({
      left: percent(share(from)),
      width: percent(share(to) - share(from)),
    });
    const first = Math.floor(list.scrollTop / LANE_PIXELS);

    const lane = ({ id, depth }, n) => {
      const agent = agents.get(id);
      const state = run.stalled && agent.state === "running" ? "stalled" : agent.state;
      return h(
        "div.lane",
        {
          id: `lane-${id}`,
          role: "option",
          "aria-selected": id === selected,
          "aria-posinset": first + n + 1,
          "aria-setsize": order.length,
          "data-state": state,
          title: [agent.name, agent.role, agent.action].filter(Boolean).join(" · "),
          style: { top: `${(first + n) * LANE_PIXELS}px` },
        },
        h(
          "span.name",
          { style: { paddingLeft: `${depth}em` } },
          agent.name,
          h("small", !run.stalled && agent.action),
        ),
        h("span.toned", state),
        h(
          "span.track",
          h("i.bar", { style: span(agent.from, agent.to) }),
          agent.handoffs.map((at) =>
            h("i.handoff", { title: "Handoff", style: { left: percent(share(at)) } }),
          ),
        ),
        h("span.cost", dollars(agent.usd, agent.partial)),
      );
    };

    fill(sheet, order.slice(first, first + LANES_DRAWN).map(lane));
    fill(
      steps,
      run.steps.map(([name, from, to]) =>
        h("span.step", { title: name, style: span(from, to) }, h("small", name)),
      ),
    );
    length.textContent = duration(worked(end));
  }

  function scrollTo(id) {
    const top = order.findIndex((lane) => lane.id === id) * LANE_PIXELS;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + LANE_PIXELS - list.clientHeight));
    list.setAttribute("aria-activedescendant", `lane-${id}`);
  }

  // A click event would be lost if the lane were redrawn while the button is down.
  function onpointerup(event) {
    const lane = event.target.closest(".lane");
    if (lane) onSelect(order[lane.ariaPosInSet - 1].id);
  }

  function onkeydown(event) {
    const moves = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -10,
      PageDown: 10,
      Home: -Infinity,
      End: Infinity,
    };
    if (!(event.key in moves && order.length)) return;
    event.preventDefault();
    const wanted = order.findIndex((lane) => lane.id === selected) + moves[event.key];
    const { id } = order[Math.max(0, Math.min(order.length - 1, wanted))];
    scrollTo((selected = id)); // At once, or a key that repeats would start from the last one.
    onSelect(id);
  }

  const element = h("section.card.timeline", h("div.axis", heading, steps, length), list);
  return { element, show, draw };
}

function inTreeOrder(agents) {
  const children = Map.groupBy(agents.values(), (agent) => agent.parent);
  const below = (parent, depth) =>
    (children.get(parent) ?? []).flatMap(({ id }) => [{ id, depth }, ...below(id, depth + 1)]);
  return below(null, 0);
}
