// Composing a report. The hits on screen are sent back as they came, so nothing is searched again.

import { download } from "./api.js";
import { thumbnail, verdictOf } from "./cards.js";
import { $, element, latest } from "./dom.js";
import { isPicked, noteField, noteOn, pick, pickBox } from "./picks.js";
import { remember, state } from "./state.js";
import { counted, plain, sentence } from "./words.js";

const COVER = ["title", "matter", "comment"];
const LINK_MILLISECONDS = 60_000;

const making = latest();

export function openReport(search) {
  const { hits } = search.reply;
  const boxes = hits.map((hit) => pickBox(hit, isPicked(hit) || !hits.some(isPicked)));
  const chosen = () => hits.filter((_, n) => boxes[n].checked);
  const count = () => ($("save").textContent = `Download with ${counted(chosen().length, "hit")}`);
  const update = () => {
    hits.forEach((hit, n) => boxes[n].checked !== isPicked(hit) && pick(hit, boxes[n].checked));
    count();
  };
  const choose = (test) => () => {
    hits.forEach((hit, n) => (boxes[n].checked = test(hit)));
    update();
  };
  for (const box of boxes) box.onchange = update;
  $("pick-all").onclick = choose(() => true);
  $("pick-close").onclick = choose((hit) => hit.verdict !== "weak");
  $("pick-none").onclick = choose(() => false);
  for (const field of COVER) $(field).value = state.cover[field] ?? "";
  $("chosen").replaceChildren(...hits.map((hit, n) => row(hit, boxes[n])));
  $("save").onclick = () => save(search, chosen());
  $("compose-note").textContent = "";
  count();
  $("compose").showModal();
}

function row(hit, box) {
  const label = element("label", { className: "check" }, box, thumbnail(hit), element("bdi", { className: "title" }, plain(hit.title)), verdictOf(hit));
  return element("li", {}, label, noteField(hit));
}

async function save({ asked, fields, words, reply }, hits) {
  const signal = making();
  $("compose-note").textContent = "Preparing…";
  try {
    const report = await download("report", {
      ...fields,
      ...state.cover,
      k: null,
      name: asked.picture?.name,
      words: words?.name,
      describe: words?.describe,
      find: asked.task === "find",
      hits: JSON.stringify(hits.map((hit) => ({ ...hit, thumbnail: undefined, note: noteOn(hit) }))),
      found: reply.hits.length,
      technical: $("with-technical").checked,
    }, signal);
    const [href, name] = [URL.createObjectURL(report), state.cover.title?.trim() || "logoseek-report"];
    element("a", { href, download: `${name}.html` }).click();
    setTimeout(() => URL.revokeObjectURL(href), LINK_MILLISECONDS);
    $("compose").close();
  } catch (error) {
    if (!signal.aborted) $("compose-note").textContent = sentence(error.message);
  }
}

for (const field of COVER) $(field).oninput = () => remember({ cover: { ...state.cover, [field]: $(field).value } });
$("compose").onclose = making;
