// What the person did and the turns that the run took, newest first.

import { h, keyed, prose, region } from "../dom.js";
import { day } from "../figures.js";

export function activity() {
  const list = keyed("ol", () => region("li", item));
  list.element.tabIndex = 0;

  function show(run) {
    const isUnread = (event) => run.unread.includes(event.position);
    const events = [...run.events.values()].toSorted((a, b) => b.position - a.position);
    list.show(events.map((event) => ({ ...event, id: event.position, unread: isUnread(event) })));
  }
  return { element: h("section.card.activity", h("h2", "Activity"), list.element), show };
}

function item({ at, what, text, unread }) {
  const heading = h("div", h("b", what), unread && h("small", "not read yet"));
  return [h("time", day(at)), heading, text && prose(text)];
}
