// All that the user has asked for, as one value that is never changed in place. The browser's history keeps it.

const TASKS = ["identify", "find", "clear", "browse"];
const SAVE_AGAIN_MILLISECONDS = 2000;

// What goes with one picture, and is dropped with it. A name or description of null is left to be read from it.
export const UNSEEN = { page: 1, crop: null, name: null, describe: null, picked: [], notes: [] };

const BLANK = {
  ...UNSEEN,
  task: "identify",
  picture: null, // { key, name } for a file, or { id, name } for a stored mark
  preset: null,
  k: 12,
  doubtful: false,
  filters: [], // { field, values, not, from, to }
  afters: [], // The id that each page of a listing follows, up to the one shown.
  cover: {},
};

export let state = restored();
let listener = null;
let lastEdit = null;

// The listener is told whether the user is still editing, and whether they went back or forward.
export function watch(changed) {
  listener = changed;
  listener({});
}

// A new query. A run of changes with one `edit`, such as the letters of a name, makes one step of history.
export function change(patch, edit = null) {
  const same = edit !== null && edit === lastEdit;
  [state, lastEdit] = [{ ...state, ...patch }, edit];
  save(same ? "replaceState" : "pushState");
  listener({ editing: edit !== null });
}

// What is kept with the query but does not change its hits: picks, notes and the report's heading.
export function remember(patch) {
  state = { ...state, ...patch };
  save("replaceState");
}

function save(method) {
  try {
    history[method](state, "", `#${state.task}`);
  } catch (error) {
    // Browsers limit how often a page may write to the history.
    if (error.name === "SecurityError") setTimeout(() => save("replaceState"), SAVE_AGAIN_MILLISECONDS);
  }
}

function restored() {
  const task = TASKS.find((name) => `#${name}` === location.hash) ?? BLANK.task;
  return { ...BLANK, task, ...history.state };
}

addEventListener("popstate", () => {
  [state, lastEdit] = [restored(), null];
  listener({ travelled: true });
});
