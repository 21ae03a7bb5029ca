// Forms and buttons that act. A click counts only on what the person has had time to see.

import { fill, h, prose } from "./dom.js";

const SETTLE_MS = 600;
let holds = 0;

/** Disables every acting button until `work` is done, and for a moment after. */
export async function holding(work) {
  count(+1);
  try {
    return await work;
  } finally {
    setTimeout(() => count(-1), SETTLE_MS);
  }
}

export function actingButton(selector, label, attributes = {}) {
  return h(`${selector}.acts`, { "aria-disabled": holds > 0, ...attributes }, label);
}

/** A form that is cleared only after `send` has succeeded. `send` gets its fields by name. */
export function form(selector, fields, label, send) {
  let isSending = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const data = new FormData(element);
    await holding(send(data)).finally(() => (isSending = false));
    // What was typed while it was being sent stays.
    if (`${[...data]}` === `${[...new FormData(element)]}`) element.reset();
  }
  const element = h(selector, { onsubmit }, fields, actingButton("button.primary", label));
  return element;
}

/** Enter sends it, and Shift+Enter starts a new line. */
export function messageBox(label) {
  const attributes = { name: "text", rows: 1, required: "", dir: "auto", onkeydown: sendOnEnter };
  return h("textarea", { "aria-label": label, placeholder: label, ...attributes });
}

export function field(label, name, attributes = {}) {
  const input = h("input", { name, autocomplete: "off", onkeydown: sendOnEnter, ...attributes });
  return h("label.field", h("span", label), input);
}

export function textField(label, name, text = "", attributes = {}) {
  return h(
    "label.field",
    h("span", label),
    h("textarea", { name, dir: "auto", ...attributes }, text),
  );
}

export function checkbox(label, name, attributes = {}) {
  return h(
    "label.checkbox",
    h("input", { type: "checkbox", name, ...attributes }),
    h("span", label),
  );
}

/** The lines of a field that are not blank. */
export const linesOf = (text) => text.split("\n").filter((line) => line.trim());

/** A form in a dialog, which closes once it is sent. The dialog hides notices, so it has its own. */
export function formDialog(title, fields, label, send) {
  const problem = h("div.problem", { role: "alert" });
  function explain(error) {
    fill(problem, prose(error.message));
    throw Object.assign(error, { isShown: true });
  }
  const sender = form("form.fields", [fields, problem], label, (data) =>
    send(data).then(close, explain),
  );
  const close = dialog(title, sender);
}

/** Opens a modal dialog, and returns a function that closes it. */
export function dialog(title, content) {
  const close = () => element.close();
  const heading = h("header", h("h2", title), h("button", { onclick: close }, "Close"));
  const attributes = { "aria-label": title, onclose: () => element.remove() };
  const element = h("dialog", attributes, heading, content);
  document.querySelector("main").append(element);
  element.showModal();
  element.querySelector("textarea, input")?.focus();
  return close;
}

function sendOnEnter(event) {
  // Safari ends a composition before its Enter arrives, and marks that by the key code alone.
  const isComposing = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

function count(change) {
  holds += change;
  for (const button of document.querySelectorAll(".acts")) button.ariaDisabled = holds > 0;
}

function dropUnmeantClick(event) {
  if (!(event.target.closest(".acts") && (holds || event.detail > 1))) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", dropUnmeantClick, { capture: true });
