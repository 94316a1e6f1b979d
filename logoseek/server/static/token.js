// The service's token, which is asked for when it is first needed and kept for this tab.

import { $ } from "./dom.js";

const KEY = "logoseek-token";
let asking = null;
let declined = false;

export const token = () => sessionStorage.getItem(KEY);

// Whether there is a new token to try. After a refusal to give one, nobody is asked until `askAgain`.
export async function replaceToken(refused) {
  if (token() !== refused) return true;
  return !declined && (asking ??= ask(refused !== null).finally(() => (asking = null)));
}

export function askAgain() {
  declined = false;
}

async function ask(wasWrong) {
  const dialog = $("unlock");
  $("unlock-note").textContent = wasWrong ? "That token was not accepted." : "Whoever runs the service can give it to you.";
  $("token").value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  declined = !dialog.returnValue;
  if (declined) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, $("token").value.trim());
  return !declined;
}

$("unlock-cancel").onclick = () => $("unlock").close("");
