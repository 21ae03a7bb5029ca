// Says why a run stands still, and offers to resume it.

import { h, prose, region } from "../dom.js";
import { dollars, exact } from "../figures.js";
import { field, form } from "../forms.js";

const LIMITS = {
  budget: ["New budget in dollars", "usd", dollars],
  max_tokens: ["New token limit", "tokens", exact],
  max_hours: ["New limit in hours", "hours", exact],
};

export function resumeBanner({ act }) {
  const resume = (data) => act({ do: "resume", ...Object.fromEntries(data) }, "Resumed.");

  function draw(halt) {
    if (!halt) return null;
    const fields = halt.offered.map((name) => {
      const [label, limit, format] = LIMITS[name];
      const now = halt.limits[limit];
      return field(label, name, { placeholder: now === null ? "none" : `now ${format(now)}` });
    });
    const button = halt.mayResume && form("form.inline", fields, "Resume", resume);
    return [h("h2", halt.title), prose(halt.why), button];
  }
  return region("section.card.banner", draw, haltOf);
}

function haltOf({ state, stalled, reason, limits, limits_to_offer, actions }) {
  const mayResume = actions.includes("resume");
  if (stalled) return { title: "Stalled", why: stalled, offered: [], mayResume };
  if (state !== "paused") return null;
  return { title: "Paused", why: reason, offered: limits_to_offer, limits, mayResume };
}
