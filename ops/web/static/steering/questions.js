// The run's open questions. A card is never redrawn, so a half-written answer is kept.

import { fill, h, prose } from "../dom.js";
import { clock } from "../figures.js";
import { actingButton, form, holding, messageBox, withDraft } from "../forms.js";

export function questions({ act }) {
  const element = h("div.stack");
  const cards = new Map();
  let shown;

  function show(run) {
    const ids = `${run.questions.map(({ id }) => id)}`;
    if (ids !== (shown ?? ids)) holding(); // Another card's button may now be under the pointer.
    shown = ids;
    for (const [id, card] of cards) {
      if (run.questions.some((question) => question.id === id)) continue;
      cards.delete(id);
      card.close();
    }
    for (const question of run.questions.filter(({ id }) => !cards.has(id))) {
      cards.set(question.id, questionCard(question, run.actions.includes("answer") && act));
      element.append(cards.get(question.id).element);
    }
  }
  return { element, show };
}

function questionCard({ id, agent_name, text, details, options, deadline }, act) {
  const box = withDraft(messageBox("Your answer"), id);
  let sent;

  async function answer(words) {
    sent = words;
    await act({ do: "answer", question: id, text: words, literal: true }, "Answered.");
    element.remove();
  }

  function close() {
    if (!box.value || box.value === sent) return element.remove();
    const dismiss = h("button", { onclick: () => element.remove() }, "Dismiss");
    const why = h("h2", "This question was closed before you had sent your answer");
    fill(element, why, prose(text), h("pre", box.value), h("div.controls", dismiss));
  }

  const option = (words) =>
    actingButton("button", words, { onclick: () => holding(answer(words)) });
  const element = h(
    "section.card.banner.question",
    h("h2", agent_name ? `Question from ${agent_name}` : "Question"),
    details && h("div.details", { tabindex: 0 }, prose(details)),
    prose(text),
    deadline && h("p.muted", `It goes on without an answer at ${clock(deadline)}.`),
    act && h("div.controls", options.map(option)),
    act && form("form.inline", box, "Answer", (data) => answer(data.get("text"))),
  );
  return { element, close };
}
