// Buttons and forms that control a run. `act` sends an action, and rejects if the server refuses it.

import { h, region } from "./dom.js";

const WARNINGS = {
  cancel: "Cancel this run? Its agents stop, and its work so far is kept.",
  accept: "Accept this result, though it was not proved?",
};

export function controls(act) {
  const button = (name, label) =>
    h(
      "button",
      { onclick: () => (!WARNINGS[name] || confirm(WARNINGS[name])) && act({ do: name }) },
      label,
    );
  const draw = (actions) => [
    actions.includes("accept") && button("accept", "Accept"),
    actions.includes("resume") &&
      form(
        h("input", {
          "aria-label": "New budget in dollars",
          placeholder: "New budget, $",
          size: 12,
        }),
        "Resume",
        (budget) => act({ do: "resume", budget }),
      ),
    actions.includes("pause") && button("pause", "Pause"),
    actions.includes("cancel") && button("cancel", "Cancel"),
  ];
  return region("div.controls", draw, (run) => run.actions);
}

/** Shows the open questions. Cards are never redrawn, so a half-written answer is kept. */
export function questions(act) {
  const element = h("div.stack");
  const cards = new Map();

  function show(run) {
    for (const [id, card] of cards) {
      if (!run.questions.some((question) => question.id === id)) card.remove();
    }
    for (const question of run.questions.filter(({ id }) => !cards.has(id))) {
      cards.set(question.id, element.appendChild(questionCard(question, act)));
    }
  }
  return { element, show };
}

export function composer(act) {
  const box = textBox("Message");
  let agent = null;
  const element = form(box, "Say", (text) => act({ do: "say", text, agent }));

  function show(run, selected) {
    agent = selected?.parent && selected.to === null ? selected.id : null;
    box.placeholder = agent ? `To ${selected.title}` : "To whoever leads the work";
    element.hidden = !run.actions.includes("say");
  }
  return { element, show };
}

function questionCard({ id, agent, text, details, options }, act) {
  const answer = (text) => act({ do: "answer", question: id, text });
  return h(
    "section.card.question",
    h("h2", agent ? `Question from ${agent}` : "Question"),
    h("p.prose", text),
    details && h("pre", details),
    h(
      "div.controls",
      options.map((option) => h("button", { onclick: () => answer(option) }, option)),
    ),
    form(textBox("Your answer"), "Answer", answer),
  );
}

function textBox(label) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  return h("textarea", {
    "aria-label": label,
    placeholder: label,
    rows: 1,
    required: "",
    onkeydown,
  });
}

/** A form that clears its field only after the server has accepted the text. */
function form(field, label, send) {
  const button = h("button.primary", label);
  async function onsubmit(event) {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    await send(field.value).finally(() => (button.disabled = false));
    field.value = "";
  }
  return h("form", { onsubmit }, field, button);
}
