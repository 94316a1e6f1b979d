// One mark in a dialog: its details and, if it is a hit, the evidence.

import { post } from "./api.js";
import { thumbnail, verdictOf } from "./cards.js";
import { $, element, latest, place } from "./dom.js";
import { usePicture } from "./intake.js";
import { noteField, pick, pickBox } from "./picks.js";
import { fieldLabel, fieldsOf, groundsOf, plain, poseWords, relationWords, sentence } from "./words.js";

const KEY = [["shared", "Both"], ["query", "Query"], ["mark", "This mark"]];

const drawing = latest();

export function openDetail(search, marks, n) {
  const mark = marks[n];
  const isHit = Boolean(mark.verdict);
  $("detail-title").textContent = plain(mark.title);
  $("detail-verdict").replaceChildren(...(isHit ? [verdictOf(mark), element("span", { className: "score" }, mark.score.toFixed(3))] : []));
  const fields = fieldsOf(mark).map(([name, value]) => [fieldLabel(name), value]);
  $("details").replaceChildren(...[["Reference", mark.id], ...fields].flatMap(detailRow));
  $("why").hidden = !isHit;
  drawing();
  $("plates").replaceChildren(figure(thumbnail(mark), isHit && "This mark"));
  if (isHit) {
    showReasons(mark);
    drawPlates(search, mark, drawing());
  }

  const step = (by) => () => openDetail(search, marks, (n + by + marks.length) % marks.length);
  Object.assign($("previous"), { onclick: step(-1), hidden: marks.length < 2 });
  Object.assign($("next"), { onclick: step(1), hidden: marks.length < 2 });
  const picture = { id: mark.id, name: mark.title };
  $("again").onclick = () => usePicture(picture, "identify");
  $("confusable").onclick = () => usePicture(picture, "clear");
  if (!$("detail").open) $("detail").showModal();
}

function showReasons(hit) {
  const lines = [relationWords(hit), hit.relation !== "other" && poseWords(hit.pose)].filter(Boolean);
  $("relation").textContent = lines.map(sentence).join(" ");
  $("grounds").replaceChildren(...groundsOf(hit).map(scoreRow));
  $("members").replaceChildren(...Object.entries(hit.members).map(([name, score]) => scoreRow({ name, score })));
  $("technical").hidden = $("members").children.length === 0;
  const box = Object.assign(pickBox(hit), { onchange: () => pick(hit, box.checked) });
  $("for-report").replaceChildren(element("label", { className: "check" }, box, "Put it in the report"), noteField(hit));
}

async function drawPlates({ asked, fields: { image, id, page, crop } }, hit, signal) {
  const waiting = asked.picture ? [figure(element("span", {}, "Drawing…"), "Your query")] : [];
  $("plates").prepend(...waiting);
  try {
    const fields = { image, id, page, crop, find: asked.task === "find", hit: JSON.stringify({ ...hit, thumbnail: undefined }) };
    const { query, mark, overlay } = await post("evidence", fields, signal);
    const key = KEY.map(([kind, label]) => element("span", { className: `line ${kind}` }, label));
    const figures = [
      query && figure(boxed(query, hit.differences.map((each) => each.query_box), "The query"), "Your query"),
      figure(mark ? boxed(mark, hit.differences.map((each) => each.mark_box), "This mark") : thumbnail(hit), "This mark"),
      overlay && figure(element("img", { src: overlay, alt: "The two marks, aligned" }), ...key),
    ];
    $("plates").replaceChildren(...figures.filter(Boolean));
  } catch (error) {
    if (!signal.aborted) waiting[0]?.firstChild.replaceChildren(sentence(error.message));
  }
}

function boxed({ image, region, part }, differences, alt) {
  const box = (className) => (where) => place(element("div", { className }), where, region);
  const boxes = [part && box("part")(part), ...differences.map(box("difference"))];
  const picture = element("div", { className: "boxed" }, element("img", { src: image, alt }), ...boxes);
  picture.style.setProperty("--aspect", region[2] / region[3]);
  return picture;
}

const figure = (content, ...caption) => element("figure", {}, element("div", { className: "plate" }, content), element("figcaption", {}, ...caption));

function scoreRow({ name, score, compared, counts }) {
  const bar = element("td", { className: "bar" }, element("progress", { value: score, ariaHidden: "true" }));
  const cells = [element("th", { scope: "row" }, name), bar, element("td", {}, score.toFixed(2)), element("td", {}, element("bdi", {}, counts && compared))];
  return element("tr", { className: counts ? "counts" : "" }, ...cells);
}

const detailRow = ([name, value]) => [element("dt", {}, name), element("dd", {}, element("bdi", {}, plain(value)))];

$("detail").addEventListener("pointerdown", ({ target, clientX: x, clientY: y }) => {
  const { left, top, right, bottom } = $("detail").getBoundingClientRect();
  if (target === $("detail") && (x < left || x > right || y < top || y > bottom)) $("detail").close();
});
