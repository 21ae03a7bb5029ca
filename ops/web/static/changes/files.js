// The files of a change: a list to find one in, and a section for each.

import { choose, current, linkTo, tabLink } from "../address.js";
import { fill, h, lazyDetails } from "../dom.js";
import { badge, exact, plural } from "../figures.js";
import { hunks } from "./hunks.js";

const FILES_AT_ONCE = 200;
const OPEN_FILES = 20;
const OPEN_LINES = 1000;
const MODES = {
  100644: "regular",
  100755: "executable",
  120000: "symbolic link",
  160000: "submodule",
};

export function fileList(files, change) {
  const [index, sections] = [h("ul"), h("div.stack")];
  const filter = h("input", { type: "search", "aria-label": "Filter files", oninput });
  const made = new Map();
  let [limit, room, revealed] = [FILES_AT_ONCE, OPEN_LINES];
  filter.placeholder = "Filter files";
  filter.value = current().chosen.filter ?? "";

  function oninput() {
    choose({ filter: filter.value, file: "" });
    draw();
  }

  function sectionOf(file) {
    if (!made.has(file)) {
      const lines = file.added + file.removed;
      const section = fileSection(file, files.indexOf(file), change);
      section.open = made.size < OPEN_FILES && lines > 0 && lines <= room;
      room -= section.open ? lines : 0;
      made.set(file, section);
    }
    return made.get(file);
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const fitting = files.filter((file) =>
      `${file.old_path}\n${file.path}`.toLowerCase().includes(wanted),
    );
    const shown = fitting.filter((file, n) => n < limit || file.path === revealed);
    const left = fitting.length - shown.length;
    const more = () =>
      left > 0 &&
      h(
        "button.more",
        { onclick: () => ((limit *= 5), draw()) },
        `Show more of the other ${plural(left, "file")}`,
      );
    fill(index, shown.map(entry), left > 0 && h("li", more()));
    fill(sections, shown.map(sectionOf), more());
  }

  function entry(file) {
    const address = current();
    const href = linkTo({ ...address, chosen: { ...address.chosen, file: file.path } });
    const onclick = (event) => (event.preventDefault(), choose({ file: file.path }), open(file));
    const attributes = { href, onclick, title: file.path, "data-state": file.status };
    return h("li", h("a", attributes, h("code", file.path), counts(file)));
  }

  function open(file) {
    const section = sectionOf(file);
    section.open = true;
    section.scrollIntoView();
    section.firstChild.focus({ preventScroll: true });
  }

  function reveal(path) {
    if (path === revealed) return;
    revealed = path;
    const file = files.find((each) => each.path === path);
    if (!file) return;
    if (!made.get(file)?.isConnected) {
      filter.value = "";
      choose({ filter: "" });
      draw();
    }
    open(file);
  }

  const sum = (side) => files.reduce((total, file) => total + file[side], 0);
  const heading = h(
    "h2",
    plural(files.length, "file"),
    counts({ added: sum("added"), removed: sum("removed") }),
  );
  draw();
  return {
    element: h(
      "div.review",
      h("nav.card.files", { "aria-label": "Files" }, heading, filter, index),
      sections,
    ),
    reveal,
  };
}

function fileSection(file, place, change) {
  const name = file.status === "renamed" ? `${file.old_path} → ${file.path}` : file.path;
  const summary = [
    h("code", name),
    file.status !== "modified" && badge(file.status),
    modeOf(file),
    counts(file),
  ];
  const authors = change.pieces
    .filter((piece) => file.pieces.includes(piece.commit))
    .map((piece) =>
      h(
        "a",
        {
          href: tabLink("changes", { piece: piece.commit, file: file.path }),
          title: piece.summary,
        },
        piece.agent_name,
      ),
    );
  const by =
    authors.length > 0 &&
    h(
      "small.authors",
      "by ",
      authors.map((author, n) => [n > 0 && ", ", author]),
    );
  return lazyDetails("details.card.file", [summary, by], () => {
    if (file.added === null) return h("p.empty", "It is binary, or larger than 32 MiB.");
    if (!(file.added + file.removed)) return h("p.empty", "No line has changed.");
    return hunks(`${change.source}/${place}`, (row, line) =>
      change.drafts.open(row, { ...line, file, change }),
    );
  });
}

function modeOf({ old_mode, new_mode }) {
  const [before, after] = [MODES[old_mode], MODES[new_mode]];
  if (before && after) return before !== after && h("small.mode", `${before} → ${after}`);
  return (after ?? before) !== "regular" && h("small.mode", after ?? before);
}

function counts({ added, removed }) {
  if (added === null) return h("small.counts", "binary");
  return h(
    "span.counts",
    h("span.added", `+${exact(added)}`),
    " ",
    h("span.removed", `−${exact(removed)}`),
  );
}
