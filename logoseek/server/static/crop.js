// The crop box: drawn, moved and sized by pointer or keyboard. Edges are [left, top, right, bottom] in the original.

import { $, clamp, element, place } from "./dom.js";
import { change, state } from "./state.js";
import { inView, pointAt } from "./zoom.js";

const CLICK_PIXELS = 3; // A pointer that moves less than this has only clicked.
const KEY_STEP = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HANDLES = { nw: [0, 1], n: [1], ne: [2, 1], e: [2], se: [2, 3], s: [3], sw: [0, 3], w: [0] }; // The edges that each moves.

const [canvas, frame] = [$("canvas"), $("crop")];
let region = null;

export function showCrop(shown = region, box = state.crop) {
  region = shown;
  frame.hidden = !(region && box);
  $("uncrop").hidden = !state.crop;
  if (!frame.hidden) place(frame, box, region);
}

const edgesOf = ([x, y, width, height]) => [x, y, x + width, y + height];

// In whole pixels, and never empty.
function boxOf([left, top, right, bottom]) {
  const [x, y] = [Math.min(left, right), Math.min(top, bottom)].map(Math.round);
  const [farX, farY] = [Math.max(left, right), Math.max(top, bottom)].map(Math.round);
  return [x, y, Math.max(1, farX - x), Math.max(1, farY - y)];
}

function moved(box, shift) {
  const corner = shift.map((by, axis) => clamp(box[axis] + by, region[axis], region[axis] + region[axis + 2] - box[axis + 2]));
  return [...corner.map(Math.round), box[2], box[3]];
}

// The box that a drag from this start has made by the time that it reaches a point.
function gesture(start) {
  const [from, before, handle] = [pointAt(start), state.crop, HANDLES[start.target.dataset.handle]];
  if (handle) return (to) => boxOf(edgesOf(before).map((edge, side) => (handle.includes(side) ? to[side % 2] : edge)));
  if (start.target === frame) return (to) => moved(before, [to[0] - from[0], to[1] - from[1]]);
  return (to) => boxOf([...from, ...to]);
}

function drag(start) {
  if (start.button !== 0 || !start.isPrimary || start.target.closest("button")) return;
  const [boxAt, dragging] = [gesture(start), new AbortController()];
  const listen = (type, listener) => canvas.addEventListener(type, listener, { signal: dragging.signal });
  let box = null;
  canvas.setPointerCapture(start.pointerId);
  listen("pointermove", (event) => {
    if (!box && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < CLICK_PIXELS) return;
    document.body.classList.add("cropping");
    showCrop(region, (box = boxAt(pointAt(event))));
  });
  listen("pointercancel", () => (box = null));
  listen("lostpointercapture", () => {
    dragging.abort();
    document.body.classList.remove("cropping");
    if (box) change({ crop: box });
    else showCrop();
  });
}

function onKey(event) {
  if (event.target !== canvas) return;
  if (event.key === "Escape" && state.crop) change({ crop: null });
  if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [x, y, width, height] = inView();
  const box = state.crop ?? boxOf(edgesOf([x + 0.2 * width, y + 0.2 * height, 0.6 * width, 0.6 * height]));
  const shift = ARROWS[event.key].map((way, axis) => way * Math.ceil(KEY_STEP * [width, height][axis]));
  const room = (axis) => Math.max(1, Math.round(region[axis] + region[axis + 2] - box[axis]));
  const sized = [box[0], box[1], ...shift.map((by, axis) => clamp(box[axis + 2] + by, 1, room(axis)))];
  change({ crop: event.shiftKey ? sized : moved(box, shift) }, "crop");
}

for (const name of Object.keys(HANDLES)) frame.appendChild(element("span", {})).dataset.handle = name;
canvas.addEventListener("pointerdown", drag);
canvas.addEventListener("keydown", onKey);
$("uncrop").onclick = () => {
  change({ crop: null });
  canvas.focus();
};
