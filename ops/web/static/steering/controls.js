// The buttons at the top of a run.

import { get } from "../api.js";
import { h, region } from "../dom.js";
import { actingButton, dialog, field, formDialog, holding } from "../forms.js";
import { openAmendment } from "./amend.js";

export function controls(context) {
  const { act } = context;
  const confirmed = (warning, action, receipt) => confirm(warning) && holding(act(action, receipt));
  const accepting = "Accept this result, though it was not proved?";
  const cancelling = "Cancel this run? Its agents stop, and its work so far is kept.";
  const buttons = {
    accept: ["Accept", () => confirmed(accepting, { do: "accept" }, "Accepted.")],
    pause: ["Pause", () => holding(act({ do: "pause" }, "Paused."))],
    amend: ["Amend", () => openAmendment(context)],
    sync: ["Sync", () => openSync(context)],
    cancel: ["Cancel", () => confirmed(cancelling, { do: "cancel" }, "Cancelled.")],
    share: ["Share", () => holding(openLink(context))],
  };
  let isFirst = true;

  function draw(names) {
    if (!isFirst) holding(); // Another button may have moved under the pointer.
    isFirst = false;
    return names.map((name) =>
      actingButton("button", buttons[name][0], { onclick: buttons[name][1] }),
    );
  }

  const offered = (run) => (name) =>
    name === "share" ? !run.read_only : run.actions.includes(name);
  return region("div.controls", draw, (run) => Object.keys(buttons).filter(offered(run)));
}

export function openSync({ act, latest }) {
  const seen = latest().position;
  const fields = [
    h("p", "Merges your newer commits into the run, and judges the result again."),
    field("Branch or commit", "onto", { placeholder: "The branch that the run came from" }),
  ];
  formDialog("Sync", fields, "Merge and judge again", (data) =>
    act({ do: "sync", seen, onto: data.get("onto").trim() || null }, "The sync has begun."),
  );
}

async function openLink({ path, latest }) {
  const { token } = await get(`${path}/link`);
  const link = new URL(`?read=${token}#/runs/${latest().id}`, location.href);
  const isLocal = /^(localhost|127\..*|\[::1\])$/.test(link.hostname);
  const onfocus = (event) => event.target.select();
  dialog(
    "Share",
    h(
      "div.fields",
      h(
        "p",
        "Whoever has this link can read this run, with its code and transcripts, and no more.",
      ),
      field("Read-only link", "link", { readonly: "", value: link, onfocus, onkeydown: null }),
      isLocal &&
        h("p.muted", "This address works only on this machine, or through a tunnel to it."),
    ),
  );
}
