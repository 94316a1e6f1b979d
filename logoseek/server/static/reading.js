// The name and description of a mark to be cleared. They show what was read and seen until the user corrects them.

import { post } from "./api.js";
import { $, button, element } from "./dom.js";
import { change, state } from "./state.js";
import { plain, typed } from "./words.js";

const EXAMPLES = { name: "", describe: "such as: a rampant lion" };

let reading = null;

const keyOf = ({ picture, page, crop }) => JSON.stringify([picture, page, crop]);

export async function loadReading(asked, source, signal) {
  if (!asked.picture || reading?.key === keyOf(asked)) return;
  reading = { key: keyOf(asked), ...(await post("read", { ...source, page: asked.page, crop: asked.crop }, signal)) };
  showReading();
}

function readIn(asked) {
  if (reading?.key !== keyOf(asked)) return null;
  return { name: reading.lettering, describe: reading.figures.map(({ name }) => name).join(", ") };
}

// The name and the description that a search goes by.
export function wordsOf(asked) {
  return { name: typed(asked.name) ?? readIn(asked)?.name, describe: typed(asked.describe) ?? readIn(asked)?.describe };
}

export function showReading() {
  const read = readIn(state);
  for (const field of ["name", "describe"]) {
    const text = state[field] ?? read?.[field] ?? "";
    if ($(field).value !== text) $(field).value = text;
    $(field).placeholder = read?.[field] || EXAMPLES[field];
  }
  $("lettering").replaceChildren(...(read ? lettering() : []));
  $("figures").replaceChildren(...(read ? figures() : []));
}

function lettering() {
  if (!reading.lettering) return ["No lettering was read. Type any that it has."];
  if (state.name === null) return ["This was read from the mark. Correct it if it is wrong."];
  if (!typed(state.name)) return [`Until you type a name, what was read is used: “${plain(reading.lettering)}”.`];
  return [`It was read as “${plain(reading.lettering)}”. `, undo("name")];
}

function figures() {
  if (reading.figures.length === 0) return ["No figure was recognised. Describe any that it shows."];
  const seen = reading.figures.map(({ name, vienna }) => element("span", { className: "tag" }, `${name} `, element("i", {}, vienna)));
  if (typed(state.describe)) return ["Seen in the mark: ", ...seen, undo("describe")];
  return [state.describe === null ? "Seen, with Vienna codes: " : "Until you type a description, these are used: ", ...seen];
}

function undo(field) {
  const restore = () => {
    change({ [field]: null });
    $(field).focus();
  };
  return button("Use that", restore, "link");
}

for (const field of ["name", "describe"]) $(field).oninput = () => change({ [field]: $(field).value }, field);
