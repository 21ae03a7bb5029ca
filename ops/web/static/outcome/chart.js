// How many criteria held, against what had been spent.

import { h, region, svg } from "../dom.js";
import { count, dollars, tokens } from "../figures.js";

const PLOT = { left: 30, right: 366, top: 12, bottom: 112 };

export const holdingsChart = () => region("section.card.chart", draw, seriesOf);

/** Where a price is unknown, it counts tokens. */
function seriesOf({ holdings, criteria, usage }) {
  const inDollars = usage.cost_usd !== null;
  const points = holdings.map(([usd, used, held]) => [inDollars ? usd : used, held]);
  return { points, inDollars, all: criteria.length, spent: usage.cost_usd ?? tokens(usage) };
}

function draw({ points, inDollars, all, spent }) {
  if (!(all && spent)) return null;
  const amount = (value) => (inDollars ? dollars(value) : `${count(value)} tokens`);
  const x = (value) => PLOT.left + (PLOT.right - PLOT.left) * Math.min(1, value / spent);
  const y = (held) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * held) / all;
  const line = `M${x(0)} ${y(0)}${points.map(([at, held]) => `H${x(at)}V${y(held)}`).join("")}H${x(spent)}`;
  const drops = points.filter(([, held], n) => held < (points[n - 1]?.[1] ?? 0));
  const label = `${points.at(-1)?.[1] ?? 0} of ${all} criteria hold after ${amount(spent)}`;
  return [
    h("h2", "Criteria that hold", h("small", inDollars ? "against money spent" : "against tokens")),
    svg(
      "svg",
      { viewBox: "0 0 380 134", role: "img", "aria-label": label },
      [0, all].map((held) => [
        svg("path.rule", { d: `M${PLOT.left} ${y(held)}H${PLOT.right}` }),
        svg("text", { x: PLOT.left - 6, y: y(held) + 3, "text-anchor": "end" }, `${held}`),
      ]),
      svg("path.held", { d: `${line}V${y(0)}` }),
      svg("path.holding", { d: line }),
      drops.map(([at, held]) =>
        svg(
          "circle.drop",
          { cx: x(at), cy: y(held), r: 3 },
          svg("title", `One stopped holding at ${amount(at)}`),
        ),
      ),
      svg("text", { x: PLOT.left, y: 128 }, amount(0)),
      svg("text", { x: PLOT.right, y: 128, "text-anchor": "end" }, amount(spent)),
    ),
  ];
}
