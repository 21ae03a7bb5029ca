// One file's changed lines, drawn by diff2html a page at a time. Each line can take a comment.

import { get, isReadOnly } from "../api.js";
import { fill, h, loadButton } from "../dom.js";

const LOOK = { drawFileList: false, matching: "lines", wrapLines: true, colorScheme: "auto" };
// The page names the file itself, so no path ever reaches the library's parser.
const HEADER = "--- a/file\n+++ b/file\n";

// The only markup that the page parses is diff2html's, which escapes the lines that it is given.
const render = (hunksText) => Diff2Html.html(HEADER + hunksText, LOOK);
const policy = window.trustedTypes?.createPolicy("diff", { createHTML: render }) ?? {
  createHTML: render,
};

/** `onComment(row, { number, isRemoved })` is called when a line's number is pressed. */
export function hunks(path, onComment) {
  const element = h("div.hunks", { onkeydown }, h("p.empty", "Loading…"));

  async function page(offset) {
    const { text, next } = await get(path, { offset });
    const drawn = h("div");
    drawn.innerHTML = policy.createHTML(text);
    if (!isReadOnly) addButtons(drawn, onComment);
    return [drawn, next !== null && loadButton("Show more lines", () => page(next))];
  }

  const retry = (error) => [h("p.empty", error.message), loadButton("Try again", () => page(0))];
  page(0).then(
    (first) => fill(element, first),
    (error) => fill(element, retry(error)),
  );
  return element;
}

function addButtons(drawn, onComment) {
  let tabindex = 0; // One stop for Tab. The arrow keys reach the other lines.
  for (const cell of drawn.querySelectorAll(".d2h-code-linenumber:has(.line-num1)")) {
    const [before, after] = [...cell.children].map((each) => Number(each.textContent));
    if (!(before || after)) continue;
    const line = { number: after || before, isRemoved: !after };
    const label = `Comment on ${line.isRemoved ? "removed " : ""}line ${line.number}`;
    const onclick = () => onComment(cell.parentElement, line);
    cell.append(h("button.comment", { "aria-label": label, title: label, tabindex, onclick }));
    tabindex = -1;
  }
}

function onkeydown(event) {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!(step && event.target.matches(".comment"))) return;
  event.preventDefault();
  const all = [...event.currentTarget.querySelectorAll(".comment")];
  all[all.indexOf(event.target) + step]?.focus();
}
