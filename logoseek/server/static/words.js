// Values and hits as people read them.

const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu;
const GROUNDS = { look: "Look", words: "Wording", figure: "Figure" };
export const SIMILAR = 0.5;

export const PRESETS = {
  default: "Mostly shape",
  shape: "Shape alone",
  colour: "Shape and colour",
  deep: "Overall impression too",
  cyganek: "Cyganek's method",
  neumann: "Neumann's method",
};

export function plain(value) {
  if (Array.isArray(value)) return value.map(plain).join("; ");
  const text = typeof value === "object" ? JSON.stringify(value) : String(value);
  return text.replace(UNPRINTABLE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// What the user has typed, if there is anything in it to search for.
export const typed = (text) => (/[\p{L}\p{N}]/u.test(text ?? "") ? text : null);

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => `${capital(plain(text))}.`;
export const fieldLabel = (field) => capital(plain(field).replaceAll("_", " "));
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;

export const fieldsOf = ({ meta }) => Object.entries(meta).filter(([, value]) => value !== null && value !== "");

export function tally(hits) {
  const count = (verdict) => hits.filter((hit) => hit.verdict === verdict).length;
  const [matches, similar, weak] = ["match", "similar", "weak"].map(count);
  const parts = [matches && counted(matches, "match", "matches"), similar && `${similar} similar`, weak && `${weak} weak`];
  return parts.filter(Boolean).join(", ");
}

export function relationWords({ relation, differences }) {
  const variant = `Variant: differs in ${counted(differences.length, "place")}`;
  return { copy: "Copy: the same artwork", variant, part: "Part: shares an element" }[relation];
}

// Each ground's name and score, what was compared, and whether it is a reason to list the hit.
export function groundsOf({ grounds }) {
  if (!grounds) return [];
  const { query_words: ours, mark_words: theirs, figures } = grounds;
  const compared = { look: "", words: ours && theirs ? `${theirs} / ${ours}` : "", figure: figures.join(", ") };
  return Object.entries(GROUNDS).map(([key, name]) => {
    return { name, score: grounds[key], compared: plain(compared[key]), counts: grounds[key] >= SIMILAR };
  });
}

export function poseWords({ degrees, mirrored }) {
  const turn = ((Math.round(degrees) + 540) % 360) - 180;
  return capital([mirrored && "mirrored", turn && `turned ${turn}°`].filter(Boolean).join(", "));
}
