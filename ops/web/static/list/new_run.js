// The form that starts a run.

import { current, linkTo } from "../address.js";
import { get, post } from "../api.js";
import { h, notify } from "../dom.js";
import { checkbox, field, formDialog, linesOf, textField } from "../forms.js";

export async function openNewRun(runs) {
  const { directory } = await get("server");
  if (document.querySelector("dialog")) return;
  const known = [current().chosen.repository, ...runs.map((run) => run.workspace), directory];
  const folders = [...new Set(known.filter(Boolean))];
  // Sent again with the same key, the same form starts no second run.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");

  async function start(data) {
    const { id, notices } = await post("runs", {
      key,
      task: data.get("task"),
      directory: data.get("directory"),
      checks: linesOf(data.get("checks")),
      budget: data.get("budget"),
      clarify: data.has("clarify"),
      unattended: data.has("unattended"),
    });
    location.hash = linkTo({ run: id });
    notify(notices.join("\n"));
  }

  const fields = [
    textField("Task", "task", "", { required: "", rows: 3 }),
    field("Project folder", "directory", { required: "", list: "folders", value: folders[0] }),
    h(
      "datalist",
      { id: "folders" },
      folders.map((value) => h("option", { value })),
    ),
    textField("Checks: commands that must exit 0, one a line", "checks"),
    field("Budget in dollars", "budget", { placeholder: "As in the settings" }),
    checkbox("Agree on a brief and criteria first", "clarify", { checked: "" }),
    checkbox("Never wait for me: record assumptions instead", "unattended"),
  ];
  formDialog("New run", fields, "Start", start);
}
