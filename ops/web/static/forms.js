// Forms and buttons that act. A click counts only on what the person has had time to see.

import { current } from "./address.js";
import { fill, h, notify, prose } from "./dom.js";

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

/** A form whose text is cleared only after `send` has succeeded. `send` gets its fields by name. */
export function form(selector, fields, label, send) {
  let isSending = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const data = new FormData(element);
    await holding(send(data)).finally(() => (isSending = false));
    for (const field of element.querySelectorAll("textarea, input")) clear(field, data);
  }
  const element = h(selector, { onsubmit }, fields, actingButton("button.primary", label));
  return element;
}

/** Keeps what is entered in a field across links and reloads. `purpose` tells it from others. */
export function withDraft(field, purpose) {
  const key = `draft ${current().run} ${purpose}`;
  const property = field.type === "checkbox" ? "checked" : "value";
  const usual = field[property];
  field[property] = JSON.parse(sessionStorage.getItem(key)) ?? usual;
  field.addEventListener("input", () => {
    if (["", usual].includes(field[property])) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(field[property]));
  });
  return field;
}

/** Takes out of a field what was sent. What was typed while it was being sent stays. */
function clear(field, data) {
  const sent = data.get(field.name);
  if (field.type === "checkbox") field.checked = field.defaultChecked;
  else if (field.value.startsWith(sent)) field.value = field.value.slice(sent.length);
  field.dispatchEvent(new Event("input"));
}

/** Enter sends it, and Shift+Enter starts a new line. */
export function messageBox(label) {
  const attributes = { name: "text", rows: 1, required: "", dir: "auto", onkeydown: sendOnEnter };
  return h("textarea", { "aria-label": label, placeholder: label, ...attributes });
}

export function field(label, name, attributes = {}) {
  const input = h("input", { name, autocomplete: "off", onkeydown: sendOnEnter, ...attributes });
  return h("label.field", h("span", label), withDraft(input, label));
}

export function textField(label, name, text = "", attributes = {}) {
  return h(
    "label.field",
    h("span", label),
    withDraft(h("textarea", { name, dir: "auto", ...attributes }, text), label),
  );
}

export function checkbox(label, name, attributes = {}) {
  const input = h("input", { type: "checkbox", name, ...attributes });
  return h("label.checkbox", withDraft(input, label), h("span", label));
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
  notify(""); // Under a dialog it could not be dismissed.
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
  if (event.target.closest(".acts") && (holds || event.detail > 1)) drop(event);
}

/** An Enter that is held down would go on to press whatever its first press brought up. */
function dropHeldEnter(event) {
  if (event.key === "Enter" && event.repeat) drop(event);
}

function drop(event) {
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", dropUnmeantClick, { capture: true });
addEventListener("keydown", dropHeldEnter, { capture: true });
