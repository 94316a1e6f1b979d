// Which hits the user has picked for the report, and their notes on them.

import { element } from "./dom.js";
import { remember, state } from "./state.js";
import { plain } from "./words.js";

// A find may have one mark in several places.
const keyOf = (hit) => JSON.stringify([state.task, hit.id, state.task === "find" && hit.query_box]);

export const isPicked = (hit) => state.picked.includes(keyOf(hit));
export const noteOn = (hit) => new Map(state.notes).get(keyOf(hit)) ?? "";

export function pick(hit, wanted) {
  const others = state.picked.filter((key) => key !== keyOf(hit));
  remember({ picked: wanted ? [...others, keyOf(hit)] : others });
  document.dispatchEvent(new Event("picked"));
}

export function pickBox(hit, checked = isPicked(hit)) {
  return element("input", { type: "checkbox", checked, ariaLabel: `Put ${plain(hit.title)} in the report` });
}

export function noteField(hit) {
  const field = element("textarea", { rows: 2, value: noteOn(hit), placeholder: "Your note, for the report" });
  field.ariaLabel = `Note on ${plain(hit.title)}`;
  field.oninput = () => remember({ notes: [...new Map(state.notes).set(keyOf(hit), field.value)] });
  return field;
}
