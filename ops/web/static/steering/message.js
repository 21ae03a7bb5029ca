// Boxes for the person's words. Each has one purpose and one recipient for as long as it holds text.

import { h } from "../dom.js";
import { form, messageBox, withDraft } from "../forms.js";

export function sayBox({ act, latest }, agent) {
  const receipt = () => (latest().state === "paused" ? "Kept until the run is resumed." : "Said.");
  const label = agent ? `Message to ${agent.name}` : "Message to whoever leads the work";
  const isWanted = (run) =>
    run.actions.includes("say") && (!agent || run.started.get(agent.id)?.to === null);
  return box(label, "Say", isWanted, (text) =>
    act({ do: "say", text, agent: agent?.id }, receipt()),
  );
}

export function followUpBox({ act }) {
  const send = (text) => act({ do: "follow_up", text }, "Followed up. The run goes on.");
  return box(
    "What else should it do?",
    "Follow up",
    (run) => run.actions.includes("follow_up"),
    send,
  );
}

function box(label, verb, isWanted, send) {
  const field = withDraft(messageBox(label), label);
  const element = h(
    "div.message",
    form("form.inline", field, verb, (data) => send(data.get("text"))),
  );
  let run;
  const hideIfIdle = () => (element.hidden = !(isWanted(run) || field.value));
  field.addEventListener("input", hideIfIdle);
  return { element, show: (latest) => ((run = latest), hideIfIdle()) };
}
