// The address holds all that is chosen: `#/runs/ID/TAB?agent=…`, or `#/?state=…` for the list.

export function current() {
  const [path, query] = location.hash.split("?");
  const [, run, tab = "outcome"] = path.match(/^#\/runs\/([\w-]+)(?:\/(\w+))?\/?$/) ?? [];
  return { run, tab, chosen: Object.fromEntries(new URLSearchParams(query)) };
}

export function linkTo({ run, tab, chosen = {} }) {
  const query = `${new URLSearchParams(Object.entries(chosen).filter(([, value]) => value))}`;
  const path = run ? `runs/${run}${tab && tab !== "outcome" ? `/${tab}` : ""}` : "";
  return `#/${path}${query && `?${query}`}`;
}

/** A link to a tab of the run that is open. */
export const tabLink = (tab, chosen) => linkTo({ run: current().run, tab, chosen });

/** Changes some choices in place, so that typing or an arrow key does not fill the history. */
export function choose(changes) {
  const now = current();
  location.replace(linkTo({ ...now, chosen: { ...now.chosen, ...changes } }));
}
