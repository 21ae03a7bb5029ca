// How one agent's context grew, turn by turn, and where it handed off.

import { h, region, svg } from "../dom.js";
import { cacheHits, cost, count } from "../figures.js";

const PLOT = { left: 42, right: 368, top: 12, bottom: 132 };

export function contextCurve() {
  return region("section.card.chart", (agent) => [
    h("h2", "Context", h("small", "at each turn")),
    agent?.curve.points.length
      ? [chart(agent.curve), legend(agent.usage)]
      : h("p.empty", agent ? "No reply yet." : "–"),
  ]);
}

function chart({ points, handoffs }) {
  const turns = points.at(-1)[0];
  const peak = Math.max(...points.map(([, tokens]) => tokens));
  const ceiling = roundUp(peak);
  const x = (turn) => PLOT.left + ((PLOT.right - PLOT.left) * (turn - 0.5)) / turns;
  const y = (tokens) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * tokens) / ceiling;
  const steps = (column) =>
    points.map((point) => `V${y(point[column])}H${x(point[0] + 0.5)}`).join("");
  const label = `Context over ${turns} turns: at most ${count(peak)} tokens, ${handoffs.length} handoffs`;

  return svg(
    "svg",
    { viewBox: "0 0 380 154", role: "img", "aria-label": label },
    [0, ceiling / 2, ceiling].map((tokens) => [
      svg("path.rule", { d: `M${PLOT.left} ${y(tokens)}H${PLOT.right}` }),
      svg("text", { x: PLOT.left - 6, y: y(tokens) + 3, "text-anchor": "end" }, count(tokens)),
    ]),
    svg("path.cached", { d: `M${PLOT.left} ${PLOT.bottom}${steps(2)}V${PLOT.bottom}` }),
    svg("path.context", { d: `M${PLOT.left} ${y(points[0][1])}${steps(1)}` }),
    handoffs.map((turn) =>
      svg("path.handoff", { d: `M${x(turn + 0.5)} ${PLOT.top}V${PLOT.bottom}` }),
    ),
    svg("text", { x: PLOT.left, y: 148 }, "turn 1"),
    turns > 1 && svg("text", { x: PLOT.right, y: 148, "text-anchor": "end" }, `${turns}`),
  );
}

function legend(usage) {
  return h(
    "p.legend",
    h("span.context", "context"),
    h("span.cached", `cache hits ${cacheHits(usage)}`),
    h("span.handoff", "handoff"),
    h("b", cost(usage)),
  );
}

function roundUp(number) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(number, 10)));
  return Math.max(1, Math.ceil(number / unit)) * unit;
}
