// Comments on lines. They follow up a finished run, and steer one that is at work.

import { h, prose, region } from "../dom.js";
import { plural } from "../figures.js";
import { actingButton, form, holding, messageBox } from "../forms.js";

export function comments({ path, act, latest }) {
  const key = `comments ${path}`; // Those that are kept for later outlast a reload.
  const kept = () => JSON.parse(localStorage.getItem(key)) ?? [];
  const tray = region("section.card.banner", drawTray);

  function keep(all) {
    localStorage.setItem(key, JSON.stringify(all));
    show(latest());
  }

  async function send(purpose, texts) {
    await act({ do: purpose.do, text: texts.join("\n\n") }, purpose.receipt);
    keep(kept().filter((text) => !texts.includes(text)));
  }

  function drawTray({ all, purpose }) {
    const remove = (n) => h("button", { onclick: () => keep(all.toSpliced(n, 1)) }, "Remove");
    const onclick = () => holding(send(purpose, all));
    return (
      all.length > 0 && [
        h("h2", `${plural(all.length, "comment")} not sent yet`),
        all.map((text, n) => h("div.line", prose(text), remove(n))),
        h("div.controls", actingButton("button.primary", purpose.label, { onclick })),
      ]
    );
  }

  function open(row, line) {
    if (row.nextElementSibling?.matches(".commenting"))
      return row.nextElementSibling.querySelector("textarea").focus();
    const [box, purpose] = [messageBox("Your comment"), purposeOf(latest())];
    const written = () => `${box.value.trim()}\n${placeOf(line)}`;
    const close = () => (
      editor.remove(),
      row.querySelector(".comment").focus({ preventScroll: true })
    );
    const button = (label, onclick) => h("button", { type: "button", onclick }, label);
    const later = () => box.reportValidity() && (keep([...kept(), written()]), close());
    const fields = [box, button("Discard", close), button("Keep for later", later)];
    // Its purpose is fixed now, so it never starts a follow-up under the label of a message.
    const sender = form("form.inline", fields, purpose.label, () =>
      send(purpose, [written()]).then(close),
    );
    const editor = h("tr.commenting", h("td", { colspan: 2 }, sender));
    row.after(editor);
    box.focus();
  }

  const show = (run) => tray.show({ all: run.read_only ? [] : kept(), purpose: purposeOf(run) });
  return { element: tray.element, show, open };
}

function purposeOf(run) {
  return run.actions.includes("follow_up")
    ? { do: "follow_up", label: "Send as a follow-up", receipt: "Followed up. The run goes on." }
    : { do: "say", label: "Send to the run", receipt: "Said." };
}

/** The line itself is not quoted: a model wrote it, and the comment counts as the person's words. */
function placeOf({ number, isRemoved, file, change }) {
  const [path, commit] = isRemoved ? [file.old_path, change.base] : [file.path, change.commit];
  const removed = isRemoved ? ", which the work removed" : "";
  return `(About line ${number} of ${path} in commit ${commit.slice(0, 12)}${removed}.)`;
}
