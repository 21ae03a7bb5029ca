// The run's work so far, file by file.

import { fill, h, lazyDetails } from "./dom.js";

const OPEN_LINES = 2000;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function diffPane(load) {
  const element = h("div.diff");
  let shown;

  async function show(commit) {
    if (commit === shown || !element.offsetParent) return;
    shown = commit;
    try {
      const diff = await load();
      if (commit === shown) fill(element, draw(diff));
    } catch (error) {
      shown = null;
      fill(element, h("p.empty", error.message));
    }
  }
  return { element, show };
}

function draw({ text, cut }) {
  if (!text) return h("p.empty", "No change has been merged yet.");
  let room = OPEN_LINES;
  const files = `\n${text.trimEnd()}`.split("\ndiff --git ").slice(1).map(parse);
  return [
    files.map(({ name, lines }) => {
      const marked = (sign) => lines.filter((line) => line[0] === sign).length;
      const summary = [
        h("code", name),
        h("span.added", `+${marked("+")}`),
        h("span.removed", `−${marked("-")}`),
      ];
      const details = lazyDetails("details", summary, () =>
        h(
          "pre",
          lines.map((line) => h(`div.${KINDS[line[0]] ?? "same"}`, line)),
        ),
      );
      details.open = (room -= lines.length) > 0;
      return details;
    }),
    cut && h("p.empty", "The rest is left out. ", h("code", "perennial diff"), " shows all of it."),
  ];
}

function parse(section) {
  const [names, ...lines] = section.split("\n");
  const hunk = lines.findIndex((line) => line.startsWith("@@"));
  const name = names.replace(/^.* "?b\/|"$/g, "");
  if (hunk >= 0) return { name, lines: lines.slice(hunk) };
  const binary = lines.includes("GIT binary patch");
  return { name, lines: binary ? ["A binary file."] : lines };
}
