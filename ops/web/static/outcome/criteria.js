// Each criterion, with what decided it and the evidence.

import { tabLink } from "../address.js";
import { urlOf } from "../api.js";
import { elementOf, h, keyed, lazyDetails, prose, region } from "../dom.js";
import { badge } from "../figures.js";
import { output, wholeOutput } from "../output.js";

// What needs a look comes first.
const ORDER = ["broken", "failed", "unverifiable", "open", "holding", "judged", "proved"];
const DECIDERS = { check: "by its check", judge: "by the judge", rule: "by a rule" };

const rank = (criterion) => ORDER.indexOf(criterion.standing);

export function criteria(path) {
  const rows = keyed("div", () => criterion(path));
  const none = h("p.empty", "The goal is not set yet.");

  function show(run) {
    none.hidden = run.criteria.length > 0;
    rows.show(run.criteria.toSorted((a, b) => rank(a) - rank(b)));
  }
  return { element: h("section.card.criteria", h("h2", "Criteria"), rows.element, none), show };
}

/** It opens by itself when it comes to need a look, and otherwise stays as the person left it. */
function criterion(path) {
  const parts = [region("summary", summary), region("div", (shown) => evidence(shown, path))];
  const element = h("details.criterion", parts.map(elementOf));
  let neededLook = false;

  function show(shown) {
    const needsLook = rank(shown) < ORDER.indexOf("open") || shown.flaky;
    element.open ||= needsLook && !neededLook;
    neededLook = needsLook;
    for (const part of parts) part.show(shown);
  }
  return { element, show };
}

function summary(shown) {
  const basis = [DECIDERS[shown.by], shown.guard && "held before the work"].filter(Boolean);
  const standing = badge(shown.standing);
  return [h("span.muted", shown.id), prose(shown.text), h("small", basis.join(", ")), standing];
}

function evidence(shown, path) {
  const { text, check, by, failure, regression } = shown;
  const piece = regression && tabLink("changes", { piece: regression.commit });
  return [
    notes(shown).map((note) => h("p.muted", note)),
    check && !text.includes(check) && h("pre", `$ ${check}`),
    regression && h("p", "Broken by ", h("a", { href: piece }, regression.agent_name)),
    failure && [
      output(failure.evidence, failure.spans),
      whole("output of the failure", path, failure.output),
    ],
    failure && shown.evidence && h("p.muted", "At the last verdict:"),
    shown.evidence &&
      (by === "judge" ? prose(shown.evidence) : output(shown.evidence, shown.spans)),
    shown.attachments.map((each) => attachment(each, path)),
  ];
}

function notes({ result, standing, milestone, guard, flaky, judged_on, any_machine }) {
  return [
    milestone && `Milestone: ${milestone}`,
    result === "pending" && "It awaits a verdict.",
    standing === "holding" && "It holds as last checked.",
    guard && "It held before any work, so it proves none.",
    standing === "judged" && "It is judged, not proved.",
    judged_on && "It was judged before the last sync.",
    flaky && "Its check is flaky: it both passed and failed on one commit.",
    any_machine && `Platform waived: ${any_machine}`,
  ].filter(Boolean);
}

function attachment({ id, name, media_type }, path) {
  if (!media_type.startsWith("image/")) return whole(name, path, id);
  const image = h("img", { src: urlOf(`${path}/attachments/${id}`), alt: name, loading: "lazy" });
  return h("figure", image, h("figcaption", h("small", name)));
}

function whole(name, path, id) {
  // A download leaves the token out of the address bar.
  const download = () =>
    h("a", { href: urlOf(`${path}/attachments/${id}`), download: name }, "Download");
  return lazyDetails("details.whole", h("span", `Read or search the whole ${name}`), () =>
    h("div", wholeOutput(`${path}/outputs/${id}`), download()),
  );
}
