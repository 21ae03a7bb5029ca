// Comments on lines. They follow up a finished run, and steer one that is at work.

import { h, prose, region } from "../dom.js";
import { plural } from "../figures.js";
import { actingButton, form, holding, messageBox } from "../forms.js";

export function comments({ path, act, latest }) {
  // A comment is stored by its place as it is typed, so no reload, link or other tab can lose it.
  const key = `comments ${path}`;
  const stored = () => JSON.parse(localStorage.getItem(key)) ?? {};
  const editors = new Map();
  const tray = region("section.card.banner", drawTray);

  function store(place, text) {
    localStorage.setItem(key, JSON.stringify({ ...stored(), [place]: text.trim() || undefined }));
    show();
  }

  async function send(purpose, written) {
    const text = written.map(([place, words]) => `${words.trim()}\n${place}`).join("\n\n");
    await act({ do: purpose.do, text }, purpose.receipt);
    for (const [place] of written) store(place, "");
  }

  function drawTray({ kept, purpose }) {
    const row = ([place, words]) =>
      h(
        "div.line",
        prose(`${words}\n${place}`),
        button("Remove", () => store(place, "")),
      );
    const onclick = () => holding(send(purpose, kept));
    return (
      kept.length > 0 && [
        h("h2", `${plural(kept.length, "comment")} not sent yet`),
        kept.map(row),
        h("div.controls", actingButton("button.primary", purpose.label, { onclick })),
      ]
    );
  }

  function open(row, line) {
    const place = placeOf(line);
    if (editors.get(place)?.isConnected) return editors.get(place).focus();
    // Its purpose is fixed now, so it never starts a follow-up under the label of a message.
    const [box, purpose] = [messageBox("Your comment"), purposeOf(latest())];
    box.value = stored()[place] ?? "";
    box.addEventListener("input", () => store(place, box.value));

    function close() {
      editor.remove();
      row.querySelector(".comment").focus({ preventScroll: true });
      show();
    }

    const discard = () => (store(place, ""), close());
    const fields = [box, button("Discard", discard), button("Keep for later", close)];
    const sendAlone = () => send(purpose, [[place, box.value]]).then(close);
    const editor = h(
      "tr.commenting",
      h("td", { colspan: 2 }, form("form.inline", fields, purpose.label, sendAlone)),
    );
    row.after(editor);
    editors.set(place, box);
    box.focus();
    show();
  }

  function show() {
    const kept = Object.entries(stored()).filter(([place]) => !editors.get(place)?.isConnected);
    tray.show({ kept: latest().read_only ? [] : kept, purpose: purposeOf(latest()) });
  }

  addEventListener("storage", () => tray.element.isConnected && show());
  return { element: tray.element, show, open };
}

const button = (label, onclick) => h("button", { type: "button", onclick }, label);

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
