/**
 * What has been worked out from the workspace's files: their text and vectors, under "<path>\0<content hash> <part>".
 * All of it can be made again, so a new version starts empty. Raise it when reading, splitting or the model changes.
 */

import * as models from "../storage/models.js";
import { openDB } from "../vendor/idb.js";

const VERSION = 1;
const STORE = "derived";
const EMBEDDER = "all-MiniLM-L6-v2";
/** @type {ReturnType<typeof openDB> | undefined} */
let opening;

function open() {
  opening ??= openDB("tabmind-documents", VERSION, {
    upgrade(database) {
      for (const name of [...database.objectStoreNames]) database.deleteObjectStore(name);
      database.createObjectStore(STORE);
    },
    blocking: () => opening?.then((database) => database.close()),
  });
  return opening;
}

/** @type {(key: string) => Promise<Blob | undefined>} */
export const get = async (key) => (await open()).get(STORE, key);

/** @type {(key: string, content?: Uint8Array<ArrayBuffer>) => Promise<void>} */
export async function put(key, content) {
  await (await open()).put(STORE, new Blob(content && [content]), key);
}

/** @param {string[]} paths of files that change or go */
export async function forget(paths) {
  const { store, done } = (await open()).transaction(STORE, "readwrite");
  await Promise.all([...paths.map((path) => store.delete(IDBKeyRange.bound(`${path}\0`, `${path}\x01`))), done]);
}

export const forgetAll = async () => (await open()).clear(STORE);

/** Texts, vectors and the embedding model. */
export async function bytesUsed() {
  /** @type {Blob[]} */
  const blobs = await (await open()).getAll(STORE);
  return blobs.reduce((sum, { size }) => sum + size, await models.bytesUsed(EMBEDDER));
}

export async function deleteAll() {
  await forgetAll();
  if (await models.bytesUsed(EMBEDDER)) await models.remove(EMBEDDER);
}
