// Building elements. A string always becomes a text node, so a model's words are never markup.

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
  let drawn;
  const show = (value) => {
    const data = select(value);
    const key = JSON.stringify(data);
    if (key !== drawn) fill(element, draw(data));
    drawn = key;
  };
  return { element, show };
}

/** A <details> whose content is made when it is first opened. */
export function lazyDetails(selector, summary, content) {
  const details = h(selector, h("summary", summary));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}

export function notify(text) {
  const dismiss = h("button", { onclick: () => notify("") }, "Dismiss");
  fill(document.getElementById("notice"), text && [h("span", text), dismiss]);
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
