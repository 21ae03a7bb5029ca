// A command's output: with its colours, and however long, a page at a time and searchable.

import { get } from "./api.js";
import { fill, h, loadButton } from "./dom.js";

const LEAD_CHARACTERS = 400; // Shown before a match, so that it has some context.

/** `spans` are the text's coloured pieces, if it has any. What matches `find` is marked. */
export function output(text, spans, find) {
  const piece = ([words, classes]) =>
    classes ? h("span", { class: classes }, marked(words, find)) : marked(words, find);
  return h("pre", { tabindex: 0 }, h("samp", (spans ?? [[text]]).map(piece)));
}

export function marked(text, find) {
  if (!find) return text;
  const pattern = new RegExp(`(${find.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, n) => (n % 2 ? h("mark", part) : part));
}

/** The whole of an output that the server keeps at `path`. */
export function wholeOutput(path, find = "") {
  const [matches, pages] = [h("div.matches"), h("div.pages")];
  const input = h("input", { type: "search", "aria-label": "Search this output", value: find });
  input.placeholder = "Search this output";

  async function page(offset) {
    const { text, spans, next } = await get(path, { offset });
    return [output(text, spans, find), next !== null && loadButton("Show more", () => page(next))];
  }

  async function showFrom(offset) {
    const start = offset > 0 && h("button.more", { onclick: () => showFrom(0) }, "Show the start");
    fill(pages, start, await page(offset));
    const mark = pages.querySelector("mark");
    if (mark) mark.closest("pre").scrollTop = mark.offsetTop - 80;
  }

  async function search() {
    const wanted = (find = input.value);
    const found = wanted ? await get(path, { find: wanted }) : null;
    if (wanted !== find) return;
    const showMatch = ({ offset }) => showFrom(Math.max(0, offset - LEAD_CHARACTERS));
    const row = (match) =>
      h(
        "button.match",
        { onclick: () => showMatch(match) },
        h("small", `line ${match.line}`),
        h("code", marked(match.text, find)),
      );
    fill(matches, found && [h("small", tally(found)), found.matches.map(row)]);
    await showMatch(found?.matches[0] ?? { offset: 0 });
  }

  const onsubmit = (event) => (event.preventDefault(), search());
  search();
  return h("div.output", h("form", { onsubmit }, input, h("button", "Search")), matches, pages);
}

export function tally({ matches, more }) {
  if (more) return `The first ${matches.length} matches`;
  return matches.length === 1 ? "1 match" : `${matches.length || "No"} matches`;
}
