// The form that changes a run's brief and criteria.

import { h } from "../dom.js";
import { checkbox, formDialog, linesOf, textField } from "../forms.js";

export function openAmendment({ act, latest }) {
  const opened = latest();
  const { criteria, wanted } = opened;
  const brief = textField("Brief", "brief", wanted.markdown);
  const isEdited = () => brief.control.value !== wanted.markdown.replace(/\r\n?/g, "\n");

  async function amend(data) {
    // The form shows the run as it was when it opened, and ids can be given to other criteria.
    const seen = (goalOf(latest()) === goalOf(opened) ? latest() : opened).position;
    const lists = ["checks", "criteria", "may_change"].map((n) => [n, linesOf(data.get(n) ?? "")]);
    const changes = { brief: isEdited() ? brief.control.value : null, drop: data.getAll("drop") };
    const receipt = "Amended. The lead and the judge get the new version.";
    await act({ do: "amend", seen, ...changes, ...Object.fromEntries(lists) }, receipt);
  }

  const drops = criteria.map(({ id, text }) => checkbox(`${id}: ${text}`, "drop", { value: id }));
  const fields = [
    // Somebody may have amended the brief since that edit was begun.
    isEdited() && [
      h("p", "Your unsent edit is below. It would replace the brief, which now reads:"),
      h("pre", { tabindex: 0 }, wanted.markdown),
    ],
    brief,
    criteria.length > 0 && [
      h("fieldset", h("legend", "Drop criteria"), drops),
      textField("Add checks: commands that must exit 0, one a line", "checks"),
      textField("Add criteria for the judge, one a line", "criteria"),
      textField("Existing tests that may change, one path a line", "may_change"),
    ],
  ];
  formDialog("Amend", fields, "Amend the run", amend);
}

function goalOf({ wanted, criteria }) {
  return JSON.stringify([wanted, criteria.map(({ id, text, check }) => [id, text, check])]);
}
