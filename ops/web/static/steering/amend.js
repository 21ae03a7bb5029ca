// The form that changes a run's brief and criteria.

import { Refusal } from "../api.js";
import { h } from "../dom.js";
import { checkbox, formDialog, linesOf, textField } from "../forms.js";

export function openAmendment({ act, latest }) {
  const { criteria, wanted } = latest();
  const brief = textField("Brief", "brief", wanted.markdown);
  const unedited = brief.control.value; // A field has its own line endings.

  async function amend(data) {
    const isEdited = brief.control.value !== unedited;
    if (isEdited && latest().wanted.markdown !== wanted.markdown) {
      throw new Refusal(
        "The brief has changed meanwhile. Copy your text, and open this form again.",
      );
    }
    const lists = ["checks", "criteria", "may_change"].map((n) => [n, linesOf(data.get(n) ?? "")]);
    const changes = { brief: isEdited ? brief.control.value : null, drop: data.getAll("drop") };
    const receipt = "Amended. The lead and the judge get the new version.";
    await act({ do: "amend", ...changes, ...Object.fromEntries(lists) }, receipt);
  }

  const drops = criteria.map(({ id, text }) => checkbox(`${id}: ${text}`, "drop", { value: id }));
  const fields = [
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
