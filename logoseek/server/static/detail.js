// One hit's evidence, in a dialog.

import { fileOf, json } from "./api.js";
import { $, element, fieldsOf, plain } from "./dom.js";

let drawing = new AbortController();

export function showDetail(search, place, searchWith) {
  const hit = search.hits[place];
  const mark = hit.thumbnail && fileOf(hit.thumbnail, hit.id);
  $("detail-id").textContent = plain(hit.id);
  Object.assign($("detail-verdict"), { className: `verdict ${hit.verdict}`, textContent: hit.verdict });
  $("detail-score").textContent = hit.score.toFixed(3);
  $("detail-query").src = search.image;
  $("detail-mark").src = hit.thumbnail ?? "";
  $("members").replaceChildren(...Object.entries(hit.members).map(memberRow));
  $("details").replaceChildren(...[...(hit.relation ? [["relation", hit.relation]] : []), ["pose", poseWords(hit.pose)], ...fieldsOf(hit)].flatMap(detailRow));

  const step = (by) => () => showDetail(search, (place + by + search.hits.length) % search.hits.length, searchWith);
  $("previous").onclick = step(-1);
  $("next").onclick = step(1);
  $("previous").hidden = $("next").hidden = search.hits.length < 2;
  $("again").disabled = !mark;
  $("again").onclick = () => {
    $("detail").close();
    searchWith(mark);
  };
  if (!$("detail").open) $("detail").showModal();
  drawOverlay(search.fields, mark);
}

async function drawOverlay({ image, crop, page, preset }, mark) {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  $("overlay").hidden = true;
  $("overlay-note").textContent = "Aligning…";
  try {
    if (!mark) throw new Error("the mark has been removed");
    const { overlay } = await json("compare", { a: image, b: mark, crop, page, preset, overlay: true }, signal);
    Object.assign($("overlay"), { src: overlay, hidden: false });
    $("overlay-note").textContent = "";
  } catch (error) {
    if (!signal.aborted) $("overlay-note").textContent = `No overlay: ${error.message}.`;
  }
}

function memberRow([name, score]) {
  const bar = element("td", { className: "bar" }, element("progress", { value: score, ariaHidden: "true" }));
  return element("tr", {}, element("th", { scope: "row" }, name), bar, element("td", {}, score.toFixed(2)));
}

const detailRow = ([name, value]) => [element("dt", {}, plain(name)), element("dd", {}, element("bdi", {}, plain(value)))];

function poseWords({ degrees, mirrored }) {
  const turn = Math.round(degrees);
  return [mirrored && "mirrored", turn && `turned ${turn}°`].filter(Boolean).join(", ") || "upright";
}

$("detail").addEventListener("click", ({ target, clientX: x, clientY: y }) => {
  const { left, top, right, bottom } = $("detail").getBoundingClientRect();
  if (target === $("detail") && (x < left || x > right || y < top || y > bottom)) $("detail").close();
});
