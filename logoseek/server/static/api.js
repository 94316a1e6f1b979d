// Calls to the service. A token, if one is needed, is asked for once and kept for this tab.

import { $ } from "./dom.js";

const TOKEN = "logoseek-token";

export async function call(route, fields, signal) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const request = { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} };
    const response = await fetch(`v1/${route}`, fields ? { ...request, method: "POST", body: form(fields) } : request)
      .catch((error) => {
        throw signal?.aborted ? error : new Error("the service cannot be reached");
      });
    if (response.ok) return response;
    if (response.status === 401 && (await askForToken(token !== null))) continue;
    const reply = await response.json().catch(() => ({}));
    throw new Error(reply.error ?? `the service answered with status ${response.status}`);
  }
}

export const json = async (...request) => (await call(...request)).json();

export function fileOf(dataUri, name) {
  const bytes = Uint8Array.from(atob(dataUri.split(",")[1]), (letter) => letter.charCodeAt(0));
  return new File([bytes], name, { type: "image/png" });
}

function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    for (const item of [value].flat()) {
      if (item instanceof Blob) body.append(name, item, "picture");
      else if (item != null) body.append(name, item);
    }
  }
  return body;
}

async function askForToken(refused) {
  const dialog = $("unlock");
  $("unlock-note").textContent = refused ? "That token was not accepted." : "Whoever runs the service can give you it.";
  $("token").value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  if (dialog.returnValue) sessionStorage.setItem(TOKEN, $("token").value.trim());
  return Boolean(dialog.returnValue);
}
