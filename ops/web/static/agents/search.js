// Searches the transcripts, with their spilled outputs. A match links to its place.

import { choose, tabLink } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { checkbox } from "../forms.js";
import { marked, tally } from "../output.js";

export function transcriptSearch(path) {
  const input = h("input", { type: "search", "aria-label": "Search transcripts" });
  const onlyChosen = checkbox("Only the chosen agent", "only", { onchange: onsubmit });
  const results = h("div.matches");
  let asked;
  input.placeholder = "Search transcripts";

  function onsubmit(event) {
    event.preventDefault();
    asked = null; // The transcripts may have grown.
    choose({ find: input.value, only: onlyChosen.control.checked && "1", at: "" });
    dispatchEvent(new HashChangeEvent("hashchange"));
  }

  async function show(run, agent, { find = "", only }) {
    const query = { find, agent: only ? agent.id : "" };
    const key = JSON.stringify(query);
    if (key === asked) return;
    [asked, input.value, onlyChosen.control.checked] = [key, find, Boolean(only)];
    fill(results, find && h("small", "Searching…"));
    const found = find && (await get(`${path}/search`, query).catch((error) => ({ error })));
    if (key !== asked || !found) return;
    const row = (match) =>
      h(
        "a.match",
        { href: tabLink("agents", { agent: match.agent, find, only, at: `${match.place}` }) },
        h("small", `${run.lanes.get(match.agent)?.name ?? match.agent} · ${match.kind}`),
        h("code", marked(match.text, find)),
      );
    fill(results, h("small", found.error?.message ?? tally(found)), found.matches?.map(row));
  }

  const fields = h("form", { onsubmit, role: "search" }, input, h("button", "Search"));
  return { element: h("section.card.search", fields, onlyChosen, results), show };
}
