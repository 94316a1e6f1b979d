// Building the page. Everything from the index goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, className = "") => element("button", { type: "button", className, onclick }, label);

// Lays a box over its parent, which shows a region. Both are [x, y, width, height] in the original's pixels.
export function place(node, [x, y, width, height], [left, top, across, down]) {
  const shares = { left: (x - left) / across, top: (y - top) / down, width: width / across, height: height / down };
  for (const [side, share] of Object.entries(shares)) node.style[side] = `${100 * share}%`;
  return node;
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// Gives a function that cancels the work that it last started, and returns a signal for the next.
export function latest() {
  let running = new AbortController();
  return () => {
    running.abort();
    return (running = new AbortController()).signal;
  };
}

export async function pause(milliseconds, signal) {
  await new Promise((done) => setTimeout(done, milliseconds));
  signal?.throwIfAborted();
}
