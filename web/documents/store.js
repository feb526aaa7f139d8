/**
 * What has been worked out from the workspace's files, by the hash of a file's content: its text and its vectors.
 * All of it can be made again, so a new version starts empty. Raise it when reading, splitting or the model changes.
 */

import * as models from "../storage/models.js";
import { openDB } from "../vendor/idb.js";

const VERSION = 1;
const STORES = ["texts", "vectors"];
export const EMBEDDER = "all-MiniLM-L6-v2";
/** @type {ReturnType<typeof openDB> | undefined} */
let opening;

function open() {
  opening ??= openDB("tabmind-documents", VERSION, {
    upgrade(database) {
      for (const name of [...database.objectStoreNames]) database.deleteObjectStore(name);
      database.createObjectStore("texts").createIndex("path", "path");
      database.createObjectStore("vectors");
    },
    blocking: () => opening?.then((database) => database.close()),
  });
  return opening;
}

/** @param {string} hash */
const blocksOf = (hash) => IDBKeyRange.bound([hash, 0], [hash, Infinity]);

/** @param {string} hash */
export async function getText(hash) {
  return (await (await open()).get("texts", hash))?.content.text();
}

/** @type {(hash: string, path: string, json: string) => Promise<void>} */
export async function putText(hash, path, json) {
  await (await open()).put("texts", { path, content: new Blob([json]) }, hash);
}

/** @type {(hash: string, block: number) => Promise<Blob | undefined>} */
export async function getVectors(hash, block) {
  return (await (await open()).get("vectors", [hash, block]))?.content;
}

/**
 * Vectors are kept only beside their text, so none outlive a file that is deleted while it is being indexed.
 * @type {(hash: string, block: number, bytes: Uint8Array<ArrayBuffer>) => Promise<void>}
 */
export async function putVectors(hash, block, bytes) {
  const transaction = (await open()).transaction(STORES, "readwrite");
  if (await transaction.objectStore("texts").count(hash)) {
    transaction.objectStore("vectors").put({ content: new Blob([bytes]) }, [hash, block]);
  }
  await transaction.done;
}

/** @param {string[]} paths of files that have changed or gone */
export async function forget(paths) {
  const transaction = (await open()).transaction(STORES, "readwrite");
  const texts = transaction.objectStore("texts");
  const hashes = await Promise.all(paths.map((path) => texts.index("path").getAllKeys(path)));
  for (const hash of hashes.flat()) {
    texts.delete(hash);
    transaction.objectStore("vectors").delete(blocksOf(String(hash)));
  }
  await transaction.done;
}

export async function forgetAll() {
  const database = await open();
  for (const name of STORES) await database.clear(name);
}

/** Texts, vectors and the embedding model. */
export async function bytesUsed() {
  const database = await open();
  const records = await Promise.all(STORES.map((name) => database.getAll(name)));
  return records.flat().reduce((sum, { content }) => sum + content.size, await models.bytesUsed(EMBEDDER));
}

export async function deleteAll() {
  await forgetAll();
  if (await models.bytesUsed(EMBEDDER)) await models.remove(EMBEDDER);
}
