// A crop box on the query's picture, by pointer or by keyboard. Boxes are [left, top, right, bottom], from 0 to 1.

const SMALLEST = 0.03;
const STEP = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));

export class Crop {
  #box = null;

  constructor(canvas, frame, changed) {
    Object.assign(this, { canvas, frame, changed });
    canvas.addEventListener("pointerdown", (event) => event.button === 0 && this.#drag(event));
    canvas.addEventListener("keydown", (event) => this.#key(event));
  }

  clear() {
    this.#show(null);
  }

  // "X,Y,W,H" in the original's pixels, given the region of the original that the canvas shows.
  within([x, y, width, height]) {
    if (!this.#box) return null;
    const [left, top, right, bottom] = this.#box;
    const sides = [(right - left) * width, (bottom - top) * height].map(Math.ceil);
    return [Math.floor(x + left * width), Math.floor(y + top * height), ...sides].join(",");
  }

  #show(box) {
    this.#box = box;
    this.frame.hidden = !box;
    if (box) this.frame.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]].map((side) => `${100 * side}%`).join(" ");
  }

  #drag(start) {
    const bounds = this.canvas.getBoundingClientRect();
    const at = (event) => [clamp((event.clientX - bounds.x) / bounds.width), clamp((event.clientY - bounds.y) / bounds.height)];
    const [before, [x0, y0], dragging] = [this.#box, at(start), new AbortController()];
    const listen = (type, listener) => this.canvas.addEventListener(type, listener, { signal: dragging.signal });
    this.canvas.setPointerCapture(start.pointerId);
    listen("pointermove", (event) => {
      const [x, y] = at(event);
      this.#show([Math.min(x, x0), Math.min(y, y0), Math.max(x, x0), Math.max(y, y0)]);
    });
    listen("lostpointercapture", () => {
      dragging.abort();
      const box = this.#box;
      if (box !== before && Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST) this.changed();
      else this.#show(before);
    });
  }

  #key(event) {
    if (event.key === "Escape") this.clear();
    if (event.key === "Enter" || event.key === "Escape") return this.changed();
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const box = [...(this.#box ?? [0.2, 0.2, 0.8, 0.8])];
    ARROWS[event.key].forEach((direction, near) => {
      const far = near + 2;
      const move = clamp(direction * STEP, event.shiftKey ? box[near] + SMALLEST - box[far] : -box[near], 1 - box[far]);
      box[far] += move;
      if (!event.shiftKey) box[near] += move;
    });
    this.#show(box);
  }
}
