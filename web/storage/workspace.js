/** The workspace's files and undo records in IndexedDB: `tabmind.workspace.workspace.Storage`. */

import * as derived from "../documents/store.js";
import { openDB } from "../vendor/idb.js";

/** @typedef {"files" | "undo" | "derived"} Area */

const NAME = "tabmind-workspace";
const news = new BroadcastChannel(NAME);
/** @type {ReturnType<typeof openDB> | undefined} */
let opening;

function open() {
  opening ??= openDB(NAME, 1, {
    upgrade(database) {
      database.createObjectStore("files");
      database.createObjectStore("undo");
    },
    blocking: () => opening?.then((database) => database.close()),
  });
  return opening;
}

/**
 * Contents are Blobs, so this reads none of them.
 * @param {Area} area
 * @returns {Promise<Map<string, Blob>>}
 */
export async function entries(area) {
  const { store } = (await open()).transaction(area);
  const [keys, blobs] = await Promise.all([store.getAllKeys(), store.getAll()]);
  return new Map(keys.map((key, index) => [String(key), blobs[index]]));
}

/**
 * @param {Area} area
 * @param {string} key
 * @returns {Promise<Blob | undefined>}
 */
export async function get(area, key) {
  return area === "derived" ? derived.get(key) : (await open()).get(area, key);
}

/** @param {[Area, string, Uint8Array<ArrayBuffer> | undefined][]} changes */
export async function put(changes) {
  const [[firstArea, firstKey, firstContent]] = changes;
  if (firstArea === "derived") return derived.put(firstKey, firstContent); // these come one at a time
  await derived.forget(changes.filter(([area]) => area === "files").map(([, path]) => path));
  const transaction = (await open()).transaction(["files", "undo"], "readwrite");
  const requests = changes.map(([area, key, content]) => {
    const store = transaction.objectStore(area);
    return content ? store.put(new Blob([content]), key) : store.delete(key);
  });
  await Promise.all([...requests, transaction.done]);
  news.postMessage(null);
}

/** Files and their undo history. */
export async function bytesUsed() {
  const areas = await Promise.all([entries("files"), entries("undo")]);
  return areas.flatMap((area) => [...area.values()]).reduce((sum, { size }) => sum + size, 0);
}

export async function deleteAll() {
  await derived.forgetAll();
  const database = await open();
  await Promise.all([database.clear("files"), database.clear("undo")]);
  news.postMessage(null);
  news.dispatchEvent(new Event("message")); // a channel doesn't hear itself
}

/** @param {() => void} listener called after any tab's worker has changed a file */
export function onChange(listener) {
  news.addEventListener("message", listener);
}
