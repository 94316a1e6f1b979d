// The page. Every change to the query takes the old hits off the screen, and starts the search for the new ones.

import { Locked, get, post } from "./api.js";
import { $, button, element, latest, pause } from "./dom.js";
import { showFilters } from "./filters.js";
import "./intake.js";
import { closePicker } from "./picker.js";
import { fieldsFor } from "./pictures.js";
import { loadReading, showReading, wordsOf } from "./reading.js";
import { showHits, showListing, showNotice, showSlow, showWaiting } from "./results.js";
import { change, state, watch } from "./state.js";
import { TASKS, lookPreset, lookPresets } from "./tasks.js";
import { askAgain } from "./token.js";
import { loadPicture, showPicture } from "./viewer.js";
import { PRESETS, counted, sentence } from "./words.js";

const TYPING_MILLISECONDS = 400;
const SLOW_MILLISECONDS = 6000;

const searching = latest();
let offered = null;

function show({ editing, travelled }) {
  for (const dialog of [$("detail"), $("compose")]) dialog.close();
  if (travelled) closePicker();
  document.body.dataset.task = state.task;
  for (const tab of $("tasks").children) tab.setAttribute("aria-current", tab.hash === `#${state.task}` && "page");
  $("k").value = state.k;
  $("doubtful").checked = state.doubtful;
  showPicture();
  showReading();
  showFilters();
  run(editing ? TYPING_MILLISECONDS : 0);
}

async function run(delay = 0) {
  const [asked, task, signal] = [state, TASKS[state.task], searching()];
  const slow = setTimeout(() => !signal.aborted && task.isAsked(asked) && showSlow(stop), SLOW_MILLISECONDS);
  if (task.isAsked(asked)) showWaiting();
  else showNotice("empty", ...task.intro);
  try {
    if (delay) await pause(delay, signal);
    const info = await get("info", {}, signal);
    showInfo(info);
    if (task.isAsked(asked)) await search(asked, task, info, signal);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  } finally {
    clearTimeout(slow);
  }
}

async function search(asked, task, info, signal) {
  const own = task.fields(asked, info);
  if (asked.task === "browse") {
    return showListing({ asked, info, fields: own, reply: await get(task.route, { ...own, thumbnails: true }, signal) });
  }
  const source = await fieldsFor(asked.picture);
  signal.throwIfAborted();
  if (source.image?.size > info.max_body) throw new Error(`the picture is larger than the limit of ${info.max_body >> 20} MiB`);
  await loadPicture(asked, source, signal);
  signal.throwIfAborted();
  if (task.needsSetUp?.(asked, info)) return showNotice("none", "Clearing is not set up yet", ...setUp(info));
  const isClearing = asked.task === "clear";
  if (isClearing && info.clearance.ready) await loadReading(asked, source, signal);
  const fields = { ...source, ...own };
  const reply = await post(task.route, { ...fields, thumbnails: true }, signal);
  showHits({ asked, info, fields, reply, words: isClearing ? wordsOf(asked) : null });
}

function showInfo(info) {
  $("size").textContent = counted(info.marks, "mark");
  // Controls that are rebuilt while the user is pressing one lose the click.
  const choices = JSON.stringify([info.presets, info.fields]);
  if (choices !== offered) {
    offered = choices;
    $("preset").replaceChildren(...lookPresets(info).map((name) => new Option(PRESETS[name] ?? name, name)));
    showFilters(info.fields);
  }
  $("preset").value = lookPreset(state, info);
  if (state.task === "clear" && !info.clearance.ready && !TASKS.clear.isAsked(state)) $("notice").append(...setUp(info));
}

function setUp({ clearance: { commands, names } }) {
  return [
    element("p", {}, "Whoever runs this service must first run the following on its machine, with the index's folder for INDEX. The service need not be restarted."),
    element("pre", {}, commands.join("\n")),
    ...(names ? [element("p", {}, "A search by name alone works already.")] : []),
  ];
}

function stop() {
  searching();
  showNotice("none", "The search was stopped", button("Search again", () => run(), "primary"));
}

function showFailure(error) {
  const retry = () => {
    askAgain();
    run();
  };
  if (error instanceof Locked) {
    const text = "Nothing can be shown or searched without it. Whoever runs the service can give it to you.";
    return showNotice("error", "This index needs a token", text, button("Enter the token", retry, "primary"));
  }
  const cause = element("p", { role: "alert", className: "error" }, sentence(error.message));
  showNotice("error", "That could not be done", cause, button("Try again", retry, "primary"));
}

for (const tab of $("tasks").children) {
  tab.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    change({ task: tab.hash.slice(1) });
  };
}
$("k").onchange = () => change({ k: Number($("k").value) });
$("preset").onchange = () => change({ preset: $("preset").value });
$("doubtful").onchange = () => change({ doubtful: $("doubtful").checked });
watch(show);
