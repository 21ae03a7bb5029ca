// Shows the page that the address names, and keeps it up to date.

import { current } from "./address.js";
import { follow, isConnected, isReadOnly, Refusal } from "./api.js";
import { fill, h, notify } from "./dom.js";
import { listPage } from "./list/page.js";
import { runPage } from "./run.js";

const main = document.querySelector("main");
let page, leaving;

function route() {
  const { run } = current();
  const path = run ? `runs/${run}` : "runs";
  if (page?.path !== path) open({ path, ...(run ? runPage(path) : listPage()) });
  else if (page.element.isConnected) page.draw();
}

function open(next) {
  leaving?.abort();
  [page, leaving] = [next, new AbortController()];
  fill(main, h("p.empty", "Loading…"));
  follow(next.path, {
    signal: leaving.signal,
    after: next.position,
    onMessage(data) {
      if (!next.element.isConnected) fill(main, next.element);
      next.show(data);
    },
    onRefusal: (error) => fill(main, h("p.empty", error.message)),
  });
}

if (isReadOnly) document.getElementById("home").removeAttribute("href");
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  if (!event.reason.isShown) notify(event.reason.message);
  if (event.reason instanceof Refusal) event.preventDefault(); // It is no fault of the page's.
});
setInterval(() => isConnected() && page.element.isConnected && page.tick(), 1000);
route();
