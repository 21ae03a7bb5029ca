// Building elements. A string always becomes a text node, so a model's words are never markup.

const RECEIPT_MS = 8000;
let dismissing;

/** `h("p.muted", { title: "…", onclick }, "text", child)`. Absent values are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return configure(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return configure(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** An element that is redrawn only when `select(value)` changes, so it keeps focus and selection. */
export function region(selector, draw, select = (value) => value) {
  const element = h(selector);
  let drawn = null;
  const show = (value) => {
    const data = select(value);
    const key = JSON.stringify(data);
    if (key !== drawn) fill(element, draw(data));
    drawn = key;
  };
  return { element, show };
}

/** A list of parts, each made once by `make(item)` for an `id`. A change to one spares the rest. */
export function keyed(selector, make) {
  const element = h(selector);
  let parts = new Map();
  function show(items) {
    const before = [...parts.keys()];
    parts = new Map(items.map((item) => [item.id, parts.get(item.id) ?? make(item)]));
    for (const item of items) parts.get(item.id).show(item);
    if (`${before}` !== `${[...parts.keys()]}`) fill(element, [...parts.values()].map(elementOf));
  }
  return { element, show };
}

export const elementOf = (part) => part.element;

/** A <details> whose content is made when it is first opened. */
export function lazyDetails(selector, summary, content) {
  const details = h(selector, h("summary", summary));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}

/** A button that is replaced by the content that it loads. */
export function loadButton(label, load) {
  const onclick = async () => {
    const loaded = [await load()].flat(Infinity).filter(Boolean);
    const hadFocus = document.activeElement === button;
    if (button.isConnected) button.replaceWith(...loaded);
    if (hadFocus) loaded.find((each) => each.matches?.(".more"))?.focus({ preventScroll: true });
  };
  const button = h("button.more", { onclick }, label);
  return button;
}

/** Text as it was written, with its `code` and its ## headings set off. */
export function prose(text) {
  const parts = text.split(/(`[^`\n]+`|^#{1,4} .*)/m).map((part, n) => {
    if (n % 2 === 0) return part;
    return part[0] === "#" ? h("b", part.replace(/^#+ /, "")) : h("code", part.slice(1, -1));
  });
  return h("p.prose", { dir: "auto" }, parts);
}

/** Shows a notice above everything else. A mere receipt goes away by itself. */
export function notify(text, { isReceipt = false } = {}) {
  const notice = document.getElementById("notice");
  clearTimeout(dismissing);
  notice.togglePopover(false);
  fill(notice, text && [prose(text), h("button", { onclick: () => notify("") }, "Dismiss")]);
  notice.togglePopover(Boolean(text));
  if (isReceipt) dismissing = setTimeout(() => notify(""), RECEIPT_MS);
}

function configure(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  fill(element, rest);
  return element;
}
