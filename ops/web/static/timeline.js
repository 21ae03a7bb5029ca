// The tree of agents on a time line. Only visible rows are drawn, as there can be thousands.

import { fill, h } from "./dom.js";
import { dollars, duration, now, percent } from "./figures.js";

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

  function show(latest, all) {
    [run, agents] = [latest, all];
    if (order.length !== agents.size) order = inTreeOrder(agents);
    fill(heading, "Agents", h("small", agents.size.toLocaleString("en")));
    sheet.style.height = `${order.length * LANE_PIXELS}px`;
    draw();
  }

  function draw() {
    const start = run.steps[0]?.[1] ?? run.started_at;
    const end = Math.max(run.resting ? run.updated_at : now(), start + 0.001);
    const share = (at) => ((at ?? end) - start) / (end - start);
    const span = (from, to) => ({
      left: percent(share(from)),
      width: percent(share(to) - share(from)),
    });
    const first = Math.floor(list.scrollTop / LANE_PIXELS);

    const lane = ({ id, depth }, n) => {
      const agent = agents.get(id);
      return h(
        "div.lane",
        {
          id: `lane-${id}`,
          role: "option",
          "aria-selected": id === selected,
          "aria-posinset": first + n + 1,
          "aria-setsize": order.length,
          "data-state": agent.state,
          title: [agent.title, agent.role, agent.action].filter(Boolean).join(" · "),
          style: { top: `${(first + n) * LANE_PIXELS}px` },
        },
        h(
          "span.name",
          { style: { paddingLeft: `${depth}em` } },
          agent.title,
          h("small", agent.action),
        ),
        h("span.toned", agent.state),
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
    length.textContent = duration(end - start);
  }

  function select(id) {
    selected = id;
    const top = order.findIndex((lane) => lane.id === id) * LANE_PIXELS;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + LANE_PIXELS - list.clientHeight));
    list.setAttribute("aria-activedescendant", `lane-${id}`);
    draw();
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
    onSelect(order[Math.max(0, Math.min(order.length - 1, wanted))].id);
  }

  const element = h("section.card.timeline", h("div.axis", heading, steps, length), list);
  return { element, show, draw, select };
}

function inTreeOrder(agents) {
  const children = Map.groupBy(agents.values(), (agent) => agent.parent);
  const below = (parent, depth) =>
    (children.get(parent) ?? []).flatMap(({ id }) => [{ id, depth }, ...below(id, depth + 1)]);
  return below(null, 0);
}
