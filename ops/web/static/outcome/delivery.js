// Where the work is, how to take it, and whether the person's branch has moved on since.

import { linkTo } from "../address.js";
import { get } from "../api.js";
import { h, region } from "../dom.js";
import { plural } from "../figures.js";
import { openSync } from "../steering/controls.js";

const ASK_MS = 30_000; // No event says that the person has made a commit.

export function delivery(context) {
  const card = region("section.card.notes", (facts) => draw(facts, context));
  let behind, asked;

  function show(run) {
    if (asked?.commit !== run.commit || Date.now() - asked.at > ASK_MS) {
      asked = { commit: run.commit, at: Date.now() };
      const showAnswer = (found) => ((behind = found), show(context.latest()));
      get(`${context.path}/behind`).then(showAnswer, () => (asked = null));
    }
    const { id, pull_request, issue, after, published, branch, is_delivered, pieces } = run;
    const maySync = run.actions.includes("sync");
    const lastGood = run.last_good && run.last_good !== run.commit;
    const isFreed = run.is_freed;
    const isOffered = run.resting && !is_delivered;
    const isApplied = is_delivered && pieces > 0;
    card.show({
      id,
      pull_request,
      issue,
      after,
      behind: !isFreed && behind,
      isFreed,
      maySync,
      lastGood,
      isOffered,
      isApplied,
      branch: published && branch,
    });
  }
  return { element: card.element, show };
}

function draw({ id, behind, branch, ...facts }, context) {
  const command = (text) => h("code", `perennial ${text}`);
  const mayApply = facts.isOffered && !facts.isFreed;
  const lines = [
    behind && [
      `${behind.branch} has ${plural(behind.commits, "commit")} that this run has not seen, so its proof is older than your branch. `,
      facts.maySync && h("button", { onclick: () => openSync(context) }, "Sync now"),
    ],
    facts.issue && ["From the issue ", outside(facts.issue)],
    facts.after && [
      "It builds on run ",
      h("a", { href: linkTo({ run: facts.after }) }, facts.after),
    ],
    facts.pull_request && ["The pull request is ", outside(facts.pull_request)],
    facts.isApplied && "All of this work was applied to your files.",
    facts.isOffered && branch && ["It is on the branch ", h("code", branch)],
    facts.isFreed && [command("gc"), " has freed its files."],
    mayApply && ["Take it with ", command(`apply ${id}`)],
    mayApply && facts.lastGood && ["Or before a regression: ", command(`apply ${id} --last-good`)],
  ].filter(Boolean);
  return lines.length > 0 && [h("h2", "The work"), lines.map((line) => h("p", line))];
}

function outside(url) {
  return /^https?:\/\//.test(url) ? h("a", { href: url, rel: "noreferrer" }, url) : url;
}
