// The bar of filters: a button for each field, which shows the filter on that field if there is one.

import { $, button, element } from "./dom.js";
import { change, state } from "./state.js";
import { fieldLabel, plain } from "./words.js";

const FIELDS_SHOWN = 6;

let fields = [];
let showsAll = false;

const isSet = ({ values, from, to }) => Boolean(values.length || from || to);

export const filterOn = (field) => state.filters.find((each) => each.field === field) ?? { field, values: [], not: false, from: "", to: "" };

export function setFilter(field, patch, edit) {
  const others = state.filters.filter((each) => each.field !== field);
  change({ filters: [...others, { ...filterOn(field), ...patch }].filter(isSet), afters: [] }, edit);
}

// In a filter an asterisk stands for any text, unless it is in brackets.
export const termOf = (value) => value.replaceAll("*", "[*]");
export const termWords = (term) => plain(term.replaceAll("[*]", "*"));

export function whereOf(filters) {
  const conditions = filters.map(({ field, values, not, from, to }) => {
    const among = values.length ? (not ? { not: values } : { all: [values] }) : {};
    return [field, { ...among, ...(from && { ">=": from }), ...(to && { "<=": to }) }];
  });
  return filters.length ? JSON.stringify(Object.fromEntries(conditions)) : null;
}

export function showFilters(known = fields) {
  fields = known;
  const focused = $("filters").contains(document.activeElement) && document.activeElement.dataset.field;
  const set = state.filters.map(({ field }) => field);
  const shown = [...new Set([...fields, ...set])].filter((field, n) => showsAll || n < FIELDS_SHOWN || set.includes(field));
  const hidden = fields.filter((field) => !shown.includes(field));
  const more = hidden.length ? [button(`${hidden.length} more`, () => showAll(hidden[0]), "link")] : [];
  $("filters").replaceChildren(...shown.map(chip), ...more);
  $("filtering").hidden = shown.length === 0;
  if (focused) openerOf(focused)?.focus();
}

export const openerOf = (field) => [...$("filters").querySelectorAll(".opener")].find((each) => each.dataset.field === field);

function showAll(next) {
  showsAll = true;
  showFilters();
  openerOf(next).focus();
}

function chip(field) {
  const filter = filterOn(field);
  const label = fieldLabel(field) + (isSet(filter) ? `: ${filterWords(filter)}` : "");
  const opener = element("button", { type: "button", className: "opener", title: label, ariaHasPopup: "dialog" }, label);
  const remover = isSet(filter) && button("×", () => setFilter(field, { values: [], from: "", to: "" }), "close");
  if (remover) remover.ariaLabel = `Remove the filter on ${fieldLabel(field)}`;
  for (const part of [opener, remover].filter(Boolean)) part.dataset.field = field;
  return element("span", { className: remover ? "chip set" : "chip" }, opener, remover);
}

function filterWords({ values, not, from, to }) {
  const among = values.length && (not ? "not " : "") + values.map(termWords).join(" or ");
  const range = from && to ? `${from} to ${to}` : from ? `from ${from}` : to && `up to ${to}`;
  return [among, range].filter(Boolean).join(", ");
}
