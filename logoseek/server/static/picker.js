// Choosing a field's filter: its values with their counts, and a range for dates and numbers. A choice applies at once.

import { get } from "./api.js";
import { $, clamp, element, latest, pause } from "./dom.js";
import { filterOn, openerOf, setFilter, termOf, termWords, whereOf } from "./filters.js";
import { state } from "./state.js";
import { fieldLabel, number, sentence } from "./words.js";

const OFFERED = 50;
const TYPING_MILLISECONDS = 200;
const LAST_DAY = "9999-12-31";

const [picker, loading] = [$("picker"), latest()];
let field = null;

export function closePicker() {
  loading();
  if (picker.contains(document.activeElement)) openerOf(field)?.focus();
  [picker.hidden, field] = [true, null];
}

async function open(chosen, opener) {
  field = chosen;
  picker.ariaLabel = `Filter by ${fieldLabel(field)}`;
  $("narrow").value = "";
  $("exclude").checked = filterOn(field).not;
  $("range").hidden = $("choices").hidden = true;
  picker.hidden = false;
  picker.style.left = `${clamp(opener.offsetLeft, 0, Math.max(0, $("filtering").offsetWidth - picker.offsetWidth))}px`;
  picker.focus();
  await load(0, (facet) => {
    showRange(facet);
    $("choices").hidden = facet.kind === "date" && filterOn(field).values.length === 0;
    ($("choices").hidden ? $("from") : $("narrow")).focus();
  });
}

async function load(delay, loaded) {
  const signal = loading();
  $("values").replaceChildren();
  $("picker-note").textContent = "Counting…";
  try {
    await pause(delay, signal);
    const where = whereOf(state.filters.filter((each) => each.field !== field));
    const facet = await get("values", { field, where, containing: $("narrow").value, limit: OFFERED }, signal);
    loaded?.(facet);
    showValues(facet);
  } catch (error) {
    if (!signal.aborted) $("picker-note").textContent = sentence(error.message);
  }
}

function showValues({ kind, values, more, low, high }) {
  const inOrder = kind === "number" && !more ? values.toSorted((a, b) => a.value - b.value) : values;
  const counts = new Map(inOrder.map(({ value, marks }) => [termOf(value), number(marks)]));
  const pattern = $("narrow").value.includes("*") ? [$("narrow").value.trim()] : [];
  const unlisted = [...pattern, ...filterOn(field).values].filter((term) => !counts.has(term));
  $("values").replaceChildren(...[...new Set([...unlisted, ...counts.keys()])].map((term) => choice(term, counts.get(term))));
  const note = more ? "These are the commonest. Type to find others." : values.length ? "" : "No mark has such a value.";
  $("picker-note").textContent = $("choices").hidden ? `The index runs from ${low} to ${high}.` : note;
}

function choice(term, count) {
  const box = element("input", { type: "checkbox", checked: filterOn(field).values.includes(term) });
  box.onchange = () => {
    const others = filterOn(field).values.filter((each) => each !== term);
    setFilter(field, { values: box.checked ? [...others, term] : others, not: $("exclude").checked });
  };
  return element("label", { className: "check" }, box, element("bdi", {}, termWords(term)), element("small", {}, count));
}

function showRange({ kind, low, high }) {
  $("range").hidden = kind === "text";
  if (kind === "text") return;
  const limits = kind === "date" ? { max: LAST_DAY, step: "1" } : { max: "", step: "any" };
  for (const [end, placeholder] of [["from", low], ["to", high]]) {
    Object.assign($(end), { type: kind, ...limits, placeholder, value: filterOn(field)[end] });
  }
}

for (const end of ["from", "to"]) {
  $(end).oninput = () => setFilter(field, { [end]: $(end).value }, `${field} ${end}`);
  $(end).onblur = () => $(end).validity.badInput && ($(end).value = ""); // Half a date is no filter, and must not look like one.
}
$("narrow").oninput = () => load(TYPING_MILLISECONDS);
$("exclude").onchange = () => filterOn(field).values.length && setFilter(field, { not: $("exclude").checked });
$("picker-done").onclick = closePicker;
picker.onkeydown = ({ key, target }) => {
  if (key === "Escape") closePicker();
  if (key === "Enter" && target === $("narrow") && $("values").children.length === 1) $("values").firstChild.click();
};
document.addEventListener("click", ({ target }) => {
  const [opener, was] = [target.closest(".opener"), field];
  if (picker.contains(target)) return;
  closePicker();
  if (opener && opener.dataset.field !== was) open(opener.dataset.field, opener);
});
