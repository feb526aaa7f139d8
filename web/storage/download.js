/** Downloads one file into a model's folder, resuming where an earlier try ended, and checks its hash. */

import { createSHA256 } from "../vendor/hash-wasm.js";
import { CHECKED, folderOf } from "./models.js";

const RETRY_SECONDS = [0.5, 1, 2, 4];
const STALL_SECONDS = 60;
const PROGRESS_MS = 100;

/**
 * @typedef {{url: string, size: number, sha256: string}} Wanted
 * @typedef {{signal: AbortSignal, onProgress: (bytes: number) => void}} Control
 */

/** A failure that trying again won't mend. */
class Refusal extends Error {}

/**
 * @param {string} model
 * @param {Wanted} wanted
 * @param {Control} control
 */
export async function download(model, wanted, control) {
  const folder = await folderOf(model);
  await folder.removeEntry(wanted.sha256 + CHECKED).catch(() => {});
  const file = await (await folder.getFileHandle(wanted.sha256, { create: true })).createSyncAccessHandle();
  try {
    await fetchChecked(file, wanted, control);
    file.flush();
  } finally {
    file.close();
  }
  await folder.getFileHandle(wanted.sha256 + CHECKED, { create: true });
}

/**
 * @param {FileSystemSyncAccessHandle} file
 * @param {Wanted} wanted
 * @param {Control} control
 */
async function fetchChecked(file, wanted, control) {
  let furthest = file.getSize();
  for (let failures = 0; ; failures++) {
    try {
      if ((await fetchRest(file, wanted, control)) === wanted.sha256) return;
      file.truncate(0);
      throw new Error("It arrived damaged, or has changed on the server: its SHA-256 is wrong.");
    } catch (error) {
      control.signal.throwIfAborted();
      if (error instanceof DOMException && error.name === "QuotaExceededError") {
        throw new Error("The browser's storage is full. Free some disk space or delete a model, then load again.");
      }
      if (file.getSize() > furthest) [furthest, failures] = [file.getSize(), 0];
      if (error instanceof Refusal || failures === RETRY_SECONDS.length) {
        const unreachable = error instanceof TypeError || error instanceof DOMException;
        throw unreachable ? new Error("The connection failed. Load again to resume.") : error;
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_SECONDS[failures] * 1000));
    }
  }
}

/**
 * @param {FileSystemSyncAccessHandle} file
 * @param {Wanted} wanted
 * @param {Control} control
 * @returns {Promise<string>} the hash of the whole file
 */
async function fetchRest(file, { url, size }, { signal, onProgress }) {
  const hash = await createSHA256();
  let at = 0;
  const block = new Uint8Array(Math.min(file.getSize(), 2 ** 22));
  while (at < file.getSize()) {
    const count = file.read(block, { at });
    hash.update(block.subarray(0, count));
    at += count;
  }
  if (at >= size) return hash.digest();

  const stalled = new AbortController();
  let heard = performance.now();
  const watch = setInterval(() => performance.now() - heard > STALL_SECONDS * 1000 && stalled.abort(), 1000);
  try {
    const response = await fetch(url, {
      headers: at ? { Range: `bytes=${at}-` } : {},
      cache: "no-store",
      referrerPolicy: "no-referrer",
      signal: AbortSignal.any([signal, stalled.signal]),
    });
    if (!response.ok || !response.body) throw await failureOf(response);
    if (response.status !== 206) {
      file.truncate(0);
      hash.init();
      at = 0;
    }
    const reader = response.body.getReader();
    let reported = 0;
    while (at <= size) {
      const { value } = await reader.read();
      if (!value) break;
      if (file.write(value, { at }) !== value.length) throw new DOMException("", "QuotaExceededError");
      hash.update(value);
      at += value.length;
      heard = performance.now();
      if (heard - reported > PROGRESS_MS) {
        reported = heard;
        onProgress(at);
      }
    }
    return hash.digest();
  } finally {
    clearInterval(watch);
    stalled.abort();
  }
}

/** @param {Response} response */
async function failureOf(response) {
  const explained = response.headers.get("Content-Type")?.startsWith("text/plain");
  const cause = (explained && (await response.text())) || `The server answered HTTP ${response.status}.`;
  return response.status === 429 || response.status >= 500 ? new Error(cause) : new Refusal(cause);
}
