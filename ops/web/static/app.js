// Routes the URL's hash to a page.

import { follow } from "./api.js";
import { fill, h, notify } from "./dom.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";

const main = document.querySelector("main");
let navigation;

function route() {
  navigation?.abort();
  navigation = new AbortController();
  const { signal } = navigation;
  const id = location.hash.match(/^#\/runs\/([\w-]+)$/)?.[1];
  const page = id ? runPage(`runs/${id}`) : runsPage("runs");
  const ticking = setInterval(() => page.element.isConnected && page.tick(), 1000);
  signal.addEventListener("abort", () => clearInterval(ticking));

  notify("");
  fill(main, h("p.empty", "Loading…"));
  follow(page.path, {
    signal,
    onMessage(data) {
      if (!page.element.isConnected) fill(main, page.element);
      page.show(data);
    },
    onRefusal: (error) => fill(main, h("p.empty", error.message)),
  });
}

addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => notify(event.reason.message));
route();
