// Taking a picture that is picked, dropped or pasted.

import { $, button, element } from "./dom.js";
import { keep } from "./pictures.js";
import { UNSEEN, change, state } from "./state.js";
import { plain } from "./words.js";

const MOST_OFFERED = 12;
const NOT_A_FILE = "That was a link or text, and the page opens no links. Save the picture and drop the file, or copy the picture itself and paste it here.";

export function usePicture(picture, task = state.task === "browse" ? "identify" : state.task) {
  const typed = state.picture ? {} : { name: state.name || null, describe: state.describe || null };
  for (const dialog of [$("detail"), $("compose")]) dialog.close();
  change({ ...UNSEEN, ...typed, picture, task, cover: { ...state.cover, comment: "" } });
}

function take(files) {
  tell();
  usePicture(keep(files[0]));
  if (files.length === 1) return;
  const offers = files.slice(0, MOST_OFFERED).map((file) => button(plain(file.name), () => usePicture(keep(file)), "link"));
  const text = `The page searches with one picture at a time, and took the first of these ${files.length}:`;
  tell(element("span", {}, text), ...offers, files.length > MOST_OFFERED && "…");
}

function tell(...parts) {
  $("message").hidden = parts.length === 0;
  $("message-text").replaceChildren(...parts.filter(Boolean));
}

// A picture that is dragged out of a page may come as its content, in a data URI.
function embeddedFile(text) {
  const content = /^data:image\/[\w.+-]+;base64,([A-Za-z\d+/]+=*)\s*$/.exec(text)?.[1];
  try {
    return content && new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))], "Dropped picture");
  } catch {
    return null;
  }
}

function receive(event, transfer) {
  const text = transfer.getData("text/uri-list") || transfer.getData("text/plain");
  const intoField = event.target.closest?.("textarea, input:not([type=checkbox])");
  // A spreadsheet's cell is pasted as both text and a picture of it.
  if (intoField && text && (event.type === "paste" || transfer.files.length === 0)) return;
  event.preventDefault();
  const files = [...transfer.files, transfer.files.length === 0 && embeddedFile(text)].filter(Boolean);
  if (files.length) take(files);
  else if (text) tell(NOT_A_FILE);
}

$("drop").onclick = $("change").onclick = () => $("file").click();
$("file").onchange = () => {
  if ($("file").files.length) take([...$("file").files]);
  $("file").value = "";
};
$("remove").onclick = () => {
  change({ ...UNSEEN, picture: null, name: state.name, describe: state.describe });
  $("drop").focus();
};
$("message-close").onclick = () => tell();
document.addEventListener("paste", (event) => receive(event, event.clipboardData));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") receive(event, event.dataTransfer);
    else event.preventDefault();
  });
}
