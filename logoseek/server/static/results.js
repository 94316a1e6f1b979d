// The right-hand side: the hits of the query on screen, or why there are none.

import { card } from "./cards.js";
import { openDetail } from "./detail.js";
import { $, button, element } from "./dom.js";
import { isPicked } from "./picks.js";
import { openReport } from "./report.js";
import { change } from "./state.js";
import { pointOut, showFinds } from "./viewer.js";
import { counted, number, sentence, tally } from "./words.js";

const PLACEHOLDERS = 6;

let shown = null;

function reset(kind, status = "") {
  shown = null;
  $("results").dataset.state = kind;
  $("results").ariaBusy = String(kind === "waiting");
  $("status").textContent = status;
  for (const id of ["hits", "remarks", "turning", "notice"]) $(id).replaceChildren();
  $("report").hidden = $("stop").hidden = true;
  showFinds([]);
}

export function showNotice(kind, title, ...parts) {
  reset(kind);
  const body = parts.filter(Boolean).map((part) => (typeof part === "string" ? element("p", {}, part) : part));
  $("notice").append(element("h2", {}, title), ...body);
}

export function showWaiting() {
  reset("waiting", "Searching…");
  $("hits").append(...Array.from({ length: PLACEHOLDERS }, () => element("li", { className: "placeholder" })));
}

export function showSlow(stop) {
  $("status").textContent = "Still waiting for the service…";
  Object.assign($("stop"), { hidden: false, onclick: stop });
}

// `search` has what was asked, the fields that were sent, and the service's reply.
export function showHits(search) {
  const { asked, reply: { hits, warnings = [], hint } } = search;
  if (hits.length === 0) return showNothing(search);
  const isFind = asked.task === "find";
  const summary = isFind ? `${counted(hits.length, "place")} found: ${tally(hits)}` : tally(hits);
  reset("done", hits.every((hit) => hit.verdict === "weak") ? "No match. These are the closest marks" : summary);
  shown = search;
  $("remarks").append(...warnings.map((text) => element("p", {}, sentence(text))));
  if (hint && asked.task === "identify") {
    const offer = button("Find the marks in it", () => change({ task: "find" }), "link");
    $("remarks").append(element("p", {}, "This looks like a whole page. ", offer));
  }
  const open = (n) => openDetail(search, hits, n);
  $("hits").append(...hits.map((hit, n) => card(hit, () => open(n), isFind && n + 1)));
  if (isFind) showFinds(hits, open);
  $("report").hidden = false;
  showPicks();
}

export function showListing(search) {
  const { asked: { afters, filters }, fields, reply: { marks, total, next } } = search;
  if (marks.length === 0 && afters.length === 0) return showNothing(search);
  const first = afters.length * fields.limit + 1;
  const range = total > marks.length ? `${number(first)} to ${number(first + marks.length - 1)} of ` : "";
  reset("done", range + counted(total, "mark") + (filters.length ? " within the filters" : ""));
  $("hits").append(...marks.map((mark, n) => card(mark, () => openDetail(search, marks, n))));
  const turn = (to) => () => {
    change({ afters: to });
    scrollTo(0, 0);
  };
  if (afters.length) $("turning").append(button("Previous page", turn(afters.slice(0, -1))));
  if (next !== null) $("turning").append(button("Next page", turn([...afters, next])));
}

function showNothing({ asked, info, reply: { warnings = [] } }) {
  const filtered = asked.filters.length > 0 && "Only marks within the filters were looked at. Try removing one.";
  const unseen = asked.task === "find" && "No mark of the index was found in this picture. Try a crop, or show doubtful finds.";
  const advice = info.marks === 0 ? ["The index is empty. Add marks to it first."] : [unseen, filtered];
  showNotice("none", asked.task === "browse" ? "No marks" : "No hits", ...warnings.map(sentence), ...advice);
}

function showPicks() {
  if (!shown) return;
  const picked = shown.reply.hits.map(isPicked);
  $("hits").querySelectorAll("input").forEach((box, n) => (box.checked = picked[n]));
  const count = picked.filter(Boolean).length;
  $("report").textContent = count ? `Report ${counted(count, "hit")}…` : "Report…";
}

for (const type of ["pointerover", "focusin"]) {
  $("hits").addEventListener(type, ({ target }) => pointOut([...$("hits").children].indexOf(target.closest("li"))));
}
$("hits").addEventListener("pointerleave", () => pointOut(-1));
$("report").onclick = () => openReport(shown);
document.addEventListener("picked", showPicks);
