// Calls to the service. Each one ends, with the reply or with an error in plain words.

import { pause } from "./dom.js";
import { replaceToken, token } from "./token.js";

const PATIENCE_SECONDS = 60;
const SLOWEST_UPLOAD = 250_000; // Bytes a second. A large picture gets that much longer.
const RETRIES = 3; // For a service that says that it is busy.
const RETRY_MILLISECONDS = 1000;

export class Locked extends Error {}

export const get = (route, fields, signal) => json(`${route}?${filled(new URLSearchParams(), fields)}`, null, signal);
export const post = (route, fields, signal) => json(route, filled(new FormData(), fields), signal);
export const download = (route, fields, signal) => call(route, filled(new FormData(), fields), signal);

async function json(route, body, signal) {
  const reply = JSON.parse(await (await call(route, body, signal)).text());
  signal?.throwIfAborted();
  return reply;
}

async function call(route, body, signal) {
  for (let retries = 0; ; ) {
    const used = token();
    const { ok, status, content } = await exchange(route, body, used, signal);
    if (ok) return content;
    if (status === 401) {
      if (!(await replaceToken(used))) throw new Locked("this index needs its token");
    } else if (status === 503 && retries++ < RETRIES) {
      await pause(RETRY_MILLISECONDS, signal);
    } else {
      const reply = await content.text().then(JSON.parse).catch(() => null);
      throw new Error(reply?.error ?? `the service answered with status ${status}`);
    }
  }
}

async function exchange(route, body, bearer, signal) {
  const seconds = Math.round(PATIENCE_SECONDS + (body?.get("image")?.size ?? 0) / SLOWEST_UPLOAD);
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), 1000 * seconds);
  try {
    const response = await fetch(`v1/${route}`, {
      body,
      method: body ? "POST" : "GET",
      headers: bearer ? { Authorization: `Bearer ${bearer}` } : {},
      signal: AbortSignal.any([late.signal, signal].filter(Boolean)),
    });
    return { ok: response.ok, status: response.status, content: await response.blob() };
  } catch {
    signal?.throwIfAborted();
    throw new Error(late.signal.aborted ? `the service did not answer in ${seconds} seconds` : "the service cannot be reached");
  } finally {
    clearTimeout(timer);
  }
}

function filled(form, fields) {
  for (const [name, value] of Object.entries(fields)) {
    if (value instanceof Blob) form.append(name, value, "picture");
    else if (value != null) form.append(name, value);
  }
  return form;
}
