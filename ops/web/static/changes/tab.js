// The tab in which the work is reviewed, whole or by piece.

import { choose, tabLink } from "../address.js";
import { get, isReadOnly } from "../api.js";
import { fill, h, prose, region } from "../dom.js";
import { comments } from "./comments.js";
import { fileList } from "./files.js";

export function changesTab(context) {
  const { path } = context;
  const drafts = comments(context);
  const picker = region("select", options);
  const newer = h("button", { onclick: () => load(shown.piece) }, "Newer work was merged. Show it");
  const hint = !isReadOnly && h("small", "Press the number of a line to comment on it.");
  const body = h("div");
  let shown, chosen;

  async function load(piece) {
    const { commit: head, pieces: height } = context.latest();
    const mine = (shown = { piece, head });
    newer.hidden = true;
    fill(body, h("p.empty", height ? "Loading…" : "No change has been merged yet."));
    drafts.show(); // With any comment that was being written in what has just been replaced.
    if (!height) return;
    const source = piece ? `${path}/pieces/${encodeURIComponent(piece)}` : `${path}/work/${head}`;
    try {
      const [pieces, { base, files }] = await Promise.all([get(`${path}/pieces`), get(source)]);
      if (shown !== mine) return;
      const own = pieces.find((each) => each.commit === piece);
      picker.show(pieces);
      picker.element.value = piece ?? "";
      mine.list = fileList(files, { source, base, commit: piece ?? head, pieces, drafts });
      fill(body, own && account(own), mine.list.element);
      mine.list.reveal(chosen.file);
    } catch (error) {
      if (shown !== mine) return;
      mine.hasFailed = true;
      fill(body, h("p.empty", error.message));
    }
  }

  function show(run, latest) {
    chosen = latest;
    drafts.show();
    const isOutdated = shown?.head !== run.commit;
    // What is being read stays as it is, until the person asks for the newer.
    if (!shown || shown.piece !== chosen.piece || shown.hasFailed) return load(chosen.piece);
    if (isOutdated && !shown.list) return load(chosen.piece);
    newer.hidden = !isOutdated;
    shown.list?.reveal(chosen.file);
  }

  picker.show([]);
  picker.element.ariaLabel = "Piece";
  picker.element.addEventListener("change", (e) => choose({ piece: e.target.value, file: "" }));
  const element = h(
    "div.stack.changes",
    h("div.controls", picker.element, newer, hint),
    drafts.element,
    body,
  );
  return { element, show };
}

function options(pieces) {
  const label = ({ title, agent_name }, n) =>
    `${n + 1}. ${agent_name}${agent_name.includes(title) ? "" : `: ${title}`}`;
  return [
    h("option", { value: "" }, "All the work"),
    pieces.map((piece, n) => h("option", { value: piece.commit }, label(piece, n))),
  ];
}

function account({ title, agent, agent_name, summary, details, risks, is_sync }) {
  const byAgent = h("a", { href: tabLink("agents", { agent }) }, agent_name);
  return h(
    "section.card.notes.account",
    h("h2", title),
    is_sync && h("p.muted", "This brought in your own commits."),
    summary && [h("p.muted", "The account of ", byAgent), prose(summary)],
    details && h("details", h("summary", h("span.muted", "Details")), prose(details)),
    risks && [h("p.muted", "Its doubts"), prose(risks)],
  );
}
