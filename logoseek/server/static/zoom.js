// The size at which the query's picture is drawn. The stage scrolls when the picture outgrows it.

import { $, clamp } from "./dom.js";
import { state } from "./state.js";

const STEP = 1.6;
const WHEEL_PIXELS = 120; // For one step.
const RIM = 14; // Room round the picture for the crop's handles, as in the style sheet.
const [LEAST_ZOOMS, LARGEST_PIXEL] = [8, 6]; // One can always zoom so far, or until a pixel is so large.

const [stage, canvas] = [$("stage"), $("canvas")];
let region = null;
let zoom = 1;

export function fit(shown = region) {
  [region, zoom] = [shown, 1];
  draw();
}

export const isZoomed = () => zoom > 1;

// The point of the original under a point of the screen.
export function pointAt({ clientX, clientY }) {
  const { x, y, width, height } = canvas.getBoundingClientRect();
  const shares = [(clientX - x) / width, (clientY - y) / height];
  return shares.map((share, axis) => region[axis] + clamp(share, 0, 1) * region[axis + 2]);
}

// The part of the original that can be seen.
export function inView() {
  const { left, top, right, bottom } = stage.getBoundingClientRect();
  const [[x, y], [farX, farY]] = [pointAt({ clientX: left, clientY: top }), pointAt({ clientX: right, clientY: bottom })];
  return [x, y, farX - x, farY - y];
}

const fitted = () => Math.min((stage.offsetWidth - 2 * RIM - 2) / region[2], (stage.offsetHeight - 2 * RIM - 2) / region[3]);
const most = () => Math.max(LEAST_ZOOMS, LARGEST_PIXEL / fitted());

function draw() {
  if (!region || stage.offsetWidth === 0) return;
  canvas.style.width = `${region[2] * fitted() * zoom}px`;
  canvas.style.height = `${region[3] * fitted() * zoom}px`;
  $("zoom-out").disabled = $("zoom-fit").disabled = zoom === 1;
  $("zoom-in").disabled = zoom >= most();
  stage.dispatchEvent(new Event("zoom"));
}

// The point under the pointer stays where it is. Without a pointer, the crop or what is in the middle stays central.
function zoomBy(factor, pointer) {
  if (!region) return;
  const crop = !pointer && state.crop;
  const point = crop ? [crop[0] + crop[2] / 2, crop[1] + crop[3] / 2] : pointAt(pointer ?? middle());
  zoom = clamp(zoom * factor, 1, most());
  draw();
  const [{ clientX, clientY }, { x, y, width, height }] = [pointer ?? middle(), canvas.getBoundingClientRect()];
  stage.scrollLeft += x + ((point[0] - region[0]) * width) / region[2] - clientX;
  stage.scrollTop += y + ((point[1] - region[1]) * height) / region[3] - clientY;
}

function middle() {
  const { x, y } = stage.getBoundingClientRect();
  return { clientX: x + stage.clientWidth / 2, clientY: y + stage.clientHeight / 2 };
}

function onWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(STEP ** clamp(-event.deltaY / WHEEL_PIXELS, -1, 1), event);
}

$("zoom-in").onclick = () => zoomBy(STEP);
$("zoom-out").onclick = () => zoomBy(1 / STEP);
$("zoom-fit").onclick = () => fit();
stage.addEventListener("wheel", onWheel, { passive: false });
canvas.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  const factor = { "+": STEP, "=": STEP, "-": 1 / STEP }[key];
  if (factor && !ctrlKey && !metaKey) zoomBy(factor);
});
new ResizeObserver(draw).observe(stage, { box: "border-box" });
