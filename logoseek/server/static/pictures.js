// The files that the user has chosen. Each is copied at once, so that it outlives a move of the file and a reload.

const KEPT = 20;
const KEPT_MILLISECONDS = 24 * 3600 * 1000;
const LARGEST = 2 ** 30;
const STORE = "pictures";

const held = new Map();
const database = openDatabase().catch(() => null); // Without one, pictures last until a reload.

export function keep(file) {
  const key = Date.now() + Math.random();
  const copy = copyOf(file);
  held.set(key, copy);
  if (held.size > KEPT) held.delete(held.keys().next().value);
  copy.then((blob) => inStore("readwrite", (store) => store.put(blob, key))).then(forgetOld).catch(() => {});
  return { key, name: file.name };
}

// The fields of a request that give the service this picture.
export async function fieldsFor(picture) {
  if (!picture) return {};
  if (!picture.key) return { id: picture.id };
  const image = await (held.get(picture.key) ?? inStore("readonly", (store) => store.get(picture.key)).catch(() => null));
  if (!image) throw new Error(`this browser no longer has ${picture.name}; choose it again`);
  return { image };
}

async function copyOf(file) {
  if (file.size > LARGEST) throw new Error(`${file.name} is too large to be a picture`);
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw new Error(`${file.name} cannot be read; it may be a folder, or have been moved`);
  }
}

async function openDatabase() {
  const opening = indexedDB.open("logoseek");
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  return settled(opening);
}

async function forgetOld() {
  const keys = await inStore("readonly", (store) => store.getAllKeys());
  const oldest = Math.max(keys.at(-KEPT) ?? 0, Date.now() - KEPT_MILLISECONDS);
  await inStore("readwrite", (store) => store.delete(IDBKeyRange.upperBound(oldest, true)));
}

const inStore = async (mode, ask) => settled(ask((await database).transaction(STORE, mode).objectStore(STORE)));

function settled(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

forgetOld().catch(() => {});
