/** Finds the stored model files that were damaged after their download. */

import { createSHA256 } from "../vendor/hash-wasm.js";
import { CHECKED, discard, filesOf, markChecked } from "./models.js";

const RECHECK_MS = 7 * 24 * 3600 * 1000;

/**
 * @param {Blob} blob
 * @returns a hash that can take more bytes
 */
export async function hashOf(blob) {
  const [hash, reader] = [await createSHA256(), blob.stream().getReader()];
  for (let part = await reader.read(); !part.done; part = await reader.read()) hash.update(part.value);
  return hash;
}

/**
 * Hashing gigabytes would slow every load. So it takes the files that were written to after their check, and,
 * against damage that changes no date, the one whose check is oldest.
 * @param {string} model
 * @param {boolean} everything
 */
export async function dropDamaged(model, everything) {
  const files = await filesOf(model);
  const checks = [...files].flatMap(([name, file]) => {
    const checked = files.get(name + CHECKED)?.lastModified;
    return checked === undefined ? [] : [{ name, file, checked }];
  });
  const oldest = Math.min(Date.now() - RECHECK_MS, ...checks.map(({ checked }) => checked));
  const overdue = checks.find(({ checked }) => checked === oldest);
  for (const { name, file } of checks.filter((c) => everything || c === overdue || c.file.lastModified > c.checked)) {
    const hash = await hashOf(file).catch(() => null);
    if (hash?.digest() === name) await markChecked(model, name).catch(() => {});
    else await discard(model, [name + CHECKED, name]);
  }
}
