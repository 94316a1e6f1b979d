// A hit, or a mark of a listing, as a card.

import { element } from "./dom.js";
import { pick, pickBox } from "./picks.js";
import { fieldLabel, fieldsOf, groundsOf, plain, relationWords } from "./words.js";

export function thumbnail({ thumbnail: src }) {
  return src ? element("img", { src, alt: "", draggable: false }) : element("span", { className: "gone" }, "Since removed");
}

export const verdictOf = ({ verdict }) => element("span", { className: `verdict ${verdict}` }, verdict);

export function card(mark, open, number) {
  const fields = fieldsOf(mark).filter(([, value]) => value !== mark.title);
  const spelt = fields.map(([name, value]) => `${fieldLabel(name)}: ${plain(value)}`).join("\n");
  const face = element(
    "button",
    { type: "button", className: "hit", onclick: open },
    thumbnail(mark),
    element("bdi", { className: "title", title: plain(mark.id) }, plain(mark.title)),
    element("bdi", { className: "summary", title: spelt }, fields.map(([, value]) => plain(value)).join(" · ")),
    ...(mark.verdict ? judgement(mark) : []),
  );
  const box = mark.verdict && Object.assign(pickBox(mark), { title: "Put it in the report", onchange: () => pick(mark, box.checked) });
  return element("li", {}, face, number && element("span", { className: "number" }, String(number)), box);
}

function judgement(hit) {
  const grounds = groundsOf(hit).filter(({ counts }) => counts);
  const named = grounds.map(({ name, compared }) => `${name}: ${compared || "alike"}`);
  const together = hit.grounds && hit.verdict !== "weak" && named.length === 0 && "Several grounds together";
  const reasons = [relationWords(hit), ...named, together];
  return [
    ...reasons.filter(Boolean).map((text) => element("bdi", { className: "reason", title: text }, text)),
    element("span", { className: "foot" }, verdictOf(hit), element("span", { className: "score" }, hit.score.toFixed(3))),
  ];
}
