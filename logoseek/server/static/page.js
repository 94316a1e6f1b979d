// The search page: take a picture, search with it, and show the hits.

import { call, json } from "./api.js";
import { Crop } from "./crop.js";
import { showDetail } from "./detail.js";
import { $, counted, element, fieldsOf, plain } from "./dom.js";

const VERDICTS = ["match", "similar", "weak"];
const PLACEHOLDERS = 8;

const crop = new Crop($("canvas"), $("crop"), () => search());
let info = null;
let query = null;
let shown = null;
let running = new AbortController();

async function loadInfo() {
  const first = info === null;
  info = await json("info");
  $("size").textContent = counted(info.marks, "mark");
  $("filtering").hidden = info.fields.length === 0;
  if (first) $("preset").append(...info.presets.map((name) => new Option(name, name, false, name === info.default_preset)));
}

// Runs one piece of work in place of any that is under way, with the loading and error states around it.
async function attempt(work) {
  running.abort();
  const { signal } = (running = new AbortController());
  setState("loading", "Searching…");
  $("hits").replaceChildren(...Array.from({ length: PLACEHOLDERS }, () => element("li", { className: "placeholder" })));
  try {
    await loadInfo();
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    setState("error", "The search could not be done");
    showError(error);
  }
}

function setState(state, status, notice) {
  Object.assign($("results").dataset, { state });
  $("results").ariaBusy = String(state === "loading");
  $("status").textContent = status;
  $("hits").replaceChildren();
  $("report").hidden = state !== "done";
  $("error").hidden = true;
  $("notice").hidden = !notice;
  if (notice) [$("notice-title").textContent, $("notice-text").textContent] = notice;
}

function showError({ message }) {
  Object.assign($("error"), { hidden: false, textContent: `${plain(message[0].toUpperCase() + message.slice(1))}.` });
}

function searchWith(file, page = 1) {
  attempt(async (signal) => {
    if (file !== query?.file) setQuery(null);
    const preview = await json("preview", { image: file, page }, signal);
    setQuery({ file, page, ...preview });
    await find(signal);
  });
}

function setQuery(next) {
  query = next;
  crop.clear();
  $("drop").hidden = Boolean(query);
  $("query").hidden = $("submit").disabled = !query;
  $("paging").hidden = !(query?.pages > 1);
  Object.assign($("page"), { value: query?.page ?? 1, max: query?.pages ?? 1 });
  if (!query) return;
  $("name").textContent = plain(query.file.name);
  $("preview").src = query.image;
  $("canvas").style.setProperty("--aspect", query.region[2] / query.region[3]);
  if (document.activeElement === document.body || document.activeElement === $("drop")) $("change").focus();
}

function search() {
  if (!query || !$("options").reportValidity()) return;
  if ($("page").valueAsNumber === query.page) attempt(find);
  else searchWith(query.file, $("page").valueAsNumber);
}

async function find(signal) {
  const { file, page, region, image } = query;
  const fields = { image: file, page, crop: crop.within(region), preset: $("preset").value, k: $("k").value, where: terms() };
  $("uncrop").hidden = !fields.crop;
  const { hits, warnings = [] } = await json("search", { ...fields, thumbnails: true }, signal);
  shown = { fields, hits, image };
  const caution = warnings.map((text) => `${plain(text[0].toUpperCase() + text.slice(1))}.`).join(" ");
  if (hits.length === 0) {
    const advice = info.marks ? "No mark passes these filters. Try removing one." : "The index is empty. Add marks to it first.";
    return setState("none", "No hits", ["Nothing to show", caution || advice]);
  }
  const counts = VERDICTS.map((verdict) => [hits.filter((hit) => hit.verdict === verdict).length, verdict]);
  const tally = counts.filter(([count]) => count).map(([count, verdict]) => `${count} ${verdict === "match" && count > 1 ? "matches" : verdict}`).join(", ");
  const summary = hits[0].verdict === "weak" ? "No match. These are the closest marks" : tally;
  setState("done", caution ? `${summary}. ${caution}` : summary);
  $("hits").append(...hits.map(card));
}

function card(hit, place) {
  const summary = fieldsOf(hit).map(([, value]) => plain(value)).join(" · ");
  const button = element(
    "button",
    { type: "button", className: "hit", onclick: () => showDetail(shown, place, searchWith) },
    element("img", { src: hit.thumbnail ?? "", alt: "", draggable: false }),
    element("bdi", { className: "id", title: plain(hit.id) }, plain(hit.id)),
    element("bdi", { className: "summary" }, summary),
    element("span", { className: `verdict ${hit.verdict}` }, hit.verdict),
    element("span", { className: "score" }, hit.score.toFixed(3)),
  );
  return element("li", {}, button);
}

function terms() {
  const rows = [...$("filters").children].map((row) => [...row.querySelectorAll("select, input")].map((part) => part.value));
  return rows.filter(([, , value]) => value.trim()).map((parts) => parts.join(""));
}

function addFilter() {
  const row = $("filter").content.firstElementChild.cloneNode(true);
  row.querySelector("select").append(...info.fields.map((field) => new Option(plain(field), field)));
  row.querySelector("button").onclick = () => {
    row.remove();
    $("add-filter").focus();
    search();
  };
  $("filters").append(row);
  row.querySelector("select").focus();
}

async function downloadReport() {
  $("report").textContent = "Preparing…";
  try {
    const report = await (await call("report", { ...shown.fields, name: shown.fields.image.name })).blob();
    const href = URL.createObjectURL(report);
    element("a", { href, download: "logoseek-report.html" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    showError(error);
  }
  $("report").textContent = "Download report";
}

function take(event, files) {
  if (files.length === 0) return;
  event.preventDefault();
  $("detail").close();
  searchWith(files[0]);
}

$("drop").onclick = $("change").onclick = () => $("file").click();
$("file").onchange = (event) => {
  take(event, [...$("file").files]);
  $("file").value = "";
};
$("uncrop").onclick = () => {
  crop.clear();
  $("canvas").focus();
  search();
};
$("options").onsubmit = (event) => {
  event.preventDefault();
  search();
};
$("preset").onchange = $("k").onchange = $("page").onchange = search;
$("add-filter").onclick = addFilter;
$("report").onclick = downloadReport;
document.addEventListener("paste", (event) => take(event, event.clipboardData.files));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") take(event, event.dataTransfer.files);
  });
}
loadInfo().catch(showError);
