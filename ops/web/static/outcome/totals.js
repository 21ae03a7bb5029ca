// The figures under a run's heading.

import { h, region } from "../dom.js";
import { cacheHits, cost, count, dollars, elapsed, tokens } from "../figures.js";

export const totals = () => region("dl.card.totals", draw, figuresOf);

function draw(figures) {
  return figures.map(([name, value, note]) =>
    h("div", h("dt", name), h("dd", h("b", value), h("small", note))),
  );
}

function figuresOf(run) {
  const { usage, limits, criteria } = run;
  const { proved = [], ...others } = Object.groupBy(criteria, (each) => each.standing);
  const rest = Object.entries(others).map(([standing, all]) => `${all.length} ${standing}`);
  return [
    ["Proved", criteria.length ? `${proved.length} of ${criteria.length}` : "–", rest.join(", ")],
    ["Cost", cost(usage), limits.usd === null ? "no budget" : `of ${dollars(limits.usd)}`],
    ["Tokens", count(tokens(usage)), `${cacheHits(usage)} cache hits`],
    ["Time", elapsed(run), !run.resting && run.step && `at step ${run.step}`],
  ];
}
