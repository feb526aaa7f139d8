/** Downloads one file into a model's folder, resuming where an earlier try ended, and checks its hash. */

import { hashOf } from "./checks.js";
import { CHECKED, checkedSizes, folderOf, isFull, lockOf, markChecked, SPARE_BYTES } from "./models.js";
import { causeOf, Passing, retrying, throwIfBusy } from "./retrying.js";

const STALL_SECONDS = 60;
const PROGRESS_MS = 200;
const FLUSH_BYTES = 2 ** 23; // what a power cut can lose

/**
 * @typedef {{url: string, size: number, sha256: string}} Wanted
 * @typedef {{signal: AbortSignal, onProgress: (bytes: number, hindrance?: string) => void}} Control
 * @typedef {Awaited<ReturnType<typeof hashOf>>} Hash
 */

/**
 * @param {string} model
 * @param {Wanted} wanted
 * @param {Control} control
 */
export async function download(model, wanted, control) {
  const { held = [] } = await navigator.locks.query();
  if (held.some(({ name }) => name === lockOf(model))) control.onProgress(0, "Another tab is downloading it");
  await navigator.locks.request(lockOf(model), { signal: control.signal }, async () => {
    if (JSON.parse(await checkedSizes(model))[wanted.sha256] === wanted.size) return;
    try {
      const folder = await folderOf(model);
      await folder.removeEntry(wanted.sha256 + CHECKED).catch(() => {});
      await fill(await folder.getFileHandle(wanted.sha256, { create: true }), wanted, control);
      await markChecked(model, wanted.sha256);
    } catch (error) {
      if (!isFull(error)) throw error;
      throw new Error("The browser's storage is full. Free some disk space or delete a model, then load again.");
    }
  });
}

/**
 * @param {FileSystemFileHandle} handle
 * @param {Wanted} wanted
 * @param {Control} control
 */
async function fill(handle, wanted, control) {
  // A killed tab may let go of the file a moment after its lock.
  const opening = () =>
    handle.createSyncAccessHandle().catch((error) => {
      throw error.name === "NoModificationAllowedError" ? new Passing("Another tab has the file open.") : error;
    });
  const hash = await hashOf(await handle.getFile());
  const file = await retrying(opening, control);
  try {
    for (const again of [false, true]) {
      await retrying(() => fetchRest(file, hash, wanted, control, again), {
        signal: control.signal,
        progress: () => file.getSize(),
        onWait: (seconds) => control.onProgress(file.getSize(), `Trying again in ${Math.ceil(seconds)} s`),
      });
      if (hash.digest() === wanted.sha256) return file.flush();
      file.truncate(0);
      hash.init();
    }
    throw new Error("It arrived damaged twice, or has changed on the server: its SHA-256 is wrong.");
  } catch (error) {
    if (isFull(error)) file.truncate(Math.max(file.getSize() - SPARE_BYTES, 0));
    throw error;
  } finally {
    file.close();
  }
}

/**
 * @param {FileSystemSyncAccessHandle} file
 * @param {Hash} hash of what the file holds
 * @param {Wanted} wanted
 * @param {Control} control
 * @param {boolean} again whether it arrived damaged before
 */
async function fetchRest(file, hash, { url, size }, { signal, onProgress }, again) {
  let have = file.getSize();
  if (have >= size) return;
  onProgress(have);
  const stalled = new AbortController();
  const reporting = setInterval(() => onProgress(have), PROGRESS_MS);
  /**
   * @template T
   * @param {Promise<T>} work
   */
  async function fromNetwork(work) {
    const timer = setTimeout(() => stalled.abort(), STALL_SECONDS * 1000);
    try {
      return await work;
    } catch (cause) {
      throw new Passing("The connection failed. Load again to resume.", { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  const headers = new Headers(have ? { Range: `bytes=${have}-` } : {});
  // The mirror's own copy may be the bad one. Other hosts would refuse this header by CORS.
  if (again && !have && new URL(url, location.href).origin === location.origin) headers.set("Tabmind-Recheck", "1");
  const ending = AbortSignal.any([signal, stalled.signal]);
  try {
    const answer = fetch(url, { headers, cache: "no-store", referrerPolicy: "no-referrer", signal: ending });
    const response = await throwIfBusy(await fromNetwork(answer));
    let at = await startOf(response, have, size);
    const reader = response.body?.getReader();
    let flushed = have;
    while (have < size) {
      const value = reader && (await fromNetwork(reader.read())).value;
      if (!value) throw new Passing("It ended early, and may have changed on the server. Load again to resume.");
      const fresh = value.subarray(have - at, size - at);
      at += value.length;
      if (file.write(fresh, { at: have }) !== fresh.length) throw new DOMException("", "QuotaExceededError");
      hash.update(fresh);
      have += fresh.length;
      if (have - flushed >= FLUSH_BYTES) {
        flushed = have;
        file.flush();
      }
    }
  } finally {
    clearInterval(reporting);
    stalled.abort();
  }
}

/**
 * Where in the file the response begins. A server may ignore Range, or start earlier than it was asked to.
 * @param {Response} response
 * @param {number} have
 * @param {number} size
 */
async function startOf(response, have, size) {
  const { ok, status, headers } = response;
  if (status === 416) throw new Error("It has changed on the server.");
  if (!ok) throw new Error(await causeOf(response));
  // Another origin may keep Content-Range from us.
  const start = status === 206 ? Number(/\d+/.exec(headers.get("Content-Range") ?? "") ?? have) : 0;
  const isPage =
    headers.get("Content-Type")?.includes("html") && Number(headers.get("Content-Length")) !== size - start;
  if (isPage || start > have) throw new Error("The server sent something else. Is a login page in the way?");
  return start;
}
