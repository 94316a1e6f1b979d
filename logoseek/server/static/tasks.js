// What each task asks of the service, and what it says when it has nothing to ask or cannot be done.

import { whereOf } from "./filters.js";
import { SIMILAR, typed } from "./words.js";

const LISTED = 48;
const FIND_SCORE = 0.8;

const hasPicture = ({ picture }) => Boolean(picture);
const pictured = ({ page, crop, filters }) => ({ page, crop, where: whereOf(filters) });

export const lookPresets = (info) => info.presets.filter((name) => name !== "clearance");

export function lookPreset({ preset }, info) {
  return [preset, info.default_preset, ...lookPresets(info)].find((name) => lookPresets(info).includes(name));
}

export const TASKS = {
  identify: {
    intro: ["Which mark is this?", "Bring a scan, a photograph or a redrawn copy of one mark. The closest marks appear here, each with a verdict and its evidence."],
    route: "search",
    isAsked: hasPicture,
    fields: (asked, info) => ({ ...pictured(asked), k: asked.k, preset: lookPreset(asked, info) }),
  },
  find: {
    intro: ["Which marks are in this picture?", "Bring a screenshot, a page or a photograph. Each mark of the index that occurs in it gets a numbered box."],
    route: "find",
    isAsked: hasPicture,
    fields: (asked, info) => ({ ...pictured(asked), preset: lookPreset(asked, info), min_score: asked.doubtful ? SIMILAR : FIND_SCORE }),
  },
  clear: {
    intro: ["Which earlier marks could it be confused with?", "Give a picture, a name, a description, or any mix. Marks are compared by how they look, how they read and sound, and what they show."],
    route: "search",
    isAsked: ({ picture, name, describe }) => Boolean(picture || typed(name) || typed(describe)),
    fields: (asked, info) => ({
      ...pictured(asked),
      k: asked.k,
      preset: info.clearance.ready ? "clearance" : lookPreset(asked, info),
      name: typed(asked.name),
      describe: typed(asked.describe),
    }),
    needsSetUp: (asked, info) => !info.clearance.ready && (asked.picture || typed(asked.describe) || !info.clearance.names),
  },
  browse: {
    route: "marks",
    isAsked: () => true,
    fields: ({ filters, afters }) => ({ where: whereOf(filters), after: afters.at(-1), limit: LISTED }),
  },
};
