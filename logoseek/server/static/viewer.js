// The query's picture, as the service decodes it, with a numbered box on each find.

import { post } from "./api.js";
import { showCrop } from "./crop.js";
import { $, button, element, latest, pause, place } from "./dom.js";
import { UNSEEN, change, state } from "./state.js";
import { plain } from "./words.js";
import { fit, inView, isZoomed } from "./zoom.js";

const SETTLE_MILLISECONDS = 250;

const sharpening = latest();
let shown = null;

const keyOf = ({ picture, page }) => JSON.stringify([picture, page]);

export function showPicture() {
  const { picture } = state;
  if (shown?.key !== keyOf(state)) draw(null);
  const wasChoosing = document.activeElement === $("drop");
  $("drop").hidden = Boolean(picture);
  $("query").hidden = !picture;
  $("picture-name").textContent = picture ? plain(picture.name) : "";
  $("page").value = state.page;
  if (picture && wasChoosing) $("change").focus();
  showCrop();
}

// `source` has the fields that give the service the picture.
export async function loadPicture(asked, source, signal) {
  if (!asked.picture || shown?.key === keyOf(asked)) return;
  const fields = { ...source, page: asked.page };
  draw({ key: keyOf(asked), fields, ...(await post("preview", fields, signal)) });
}

function draw(preview) {
  shown = preview;
  $("canvas").hidden = $("zoom").hidden = !shown;
  $("paging").hidden = !(shown?.pages > 1 || state.page > 1);
  if (shown) {
    $("preview").src = shown.image;
    $("canvas").style.backgroundColor = shown.ground;
    $("page").max = $("pages").textContent = shown.pages;
  }
  fit(shown?.region ?? null);
  showCrop(shown?.region ?? null);
  sharpen();
}

// The preview is small, so what a zoomed stage shows is fetched again in more detail.
async function sharpen() {
  const signal = sharpening();
  if (!shown || !isZoomed()) return void ($("sharp").hidden = true);
  try {
    await pause(SETTLE_MILLISECONDS, signal);
    const [x, y, width, height] = inView();
    const crop = [Math.floor(x), Math.floor(y), Math.ceil(width + 1), Math.ceil(height + 1)];
    const { image, region } = await post("preview", { ...shown.fields, crop }, signal);
    Object.assign(place($("sharp"), region, shown.region), { src: image, hidden: false });
  } catch {
    // The preview is still there.
  }
}

export function showFinds(hits, open) {
  const boxes = hits.map((hit, n) => {
    const label = Object.assign(button(String(n + 1), () => open(n)), { title: plain(hit.title) });
    label.ariaLabel = `Find ${n + 1}: ${plain(hit.title)}`;
    return place(element("div", { className: `find ${hit.verdict}-find` }, label), hit.query_box, shown.region);
  });
  $("finds").replaceChildren(...boxes);
}

export function pointOut(n) {
  [...$("finds").children].forEach((box, own) => box.classList.toggle("pointed", own === n));
}

for (const type of ["zoom", "scroll"]) $("stage").addEventListener(type, sharpen);
$("page").onchange = () => {
  const page = $("page").valueAsNumber;
  if ($("page").checkValidity()) change({ ...UNSEEN, page });
  else $("page").value = state.page;
};
