/**
 * Holds the shell to its memory. just-bash limits each value and each file, but not the sum of its variables.
 * packages.toml wires these into the three places where a script can hoard: bash's maps, awk's arrays and jq's results.
 */

import { SHELL_HEAP_BYTES } from "../limits.js";

const ENTRY_BYTES = 64;
const ITEM_BYTES = 8;

const limit = new AbortController();
export const outOfMemory = limit.signal;
let held = 0;

/** @param {number} bytes */
function charge(bytes) {
  held += bytes;
  if (held > SHELL_HEAP_BYTES) limit.abort(new RangeError("out of memory"));
  if (bytes > 0) outOfMemory.throwIfAborted();
}

/** @param {unknown} value */
const textBytes = (value) => (typeof value === "string" ? value.length : 0);
/** @param {unknown} value */
const listBytes = (value) => (Array.isArray(value) ? value.length * ITEM_BYTES : 0);
/** @type {(key: unknown, value: unknown) => number} */
const entryBytes = (key, value) => (value === undefined ? 0 : ENTRY_BYTES + textBytes(key) + textBytes(value));

/** @extends {Map<unknown, unknown>} */
export class MeteredMap extends Map {
  #bytes = 0;

  /** @param {Iterable<[unknown, unknown]> | null} [entries] free, as a subshell's copy shares its strings */
  constructor(entries) {
    super();
    for (const [key, value] of entries ?? []) super.set(key, value);
  }

  /** @param {number} bytes */
  #charge(bytes) {
    const owed = Math.max(bytes, -this.#bytes);
    this.#bytes += owed;
    charge(owed);
  }

  /**
   * @param {unknown} key
   * @param {unknown} value
   */
  set(key, value) {
    this.#charge(entryBytes(key, value) - entryBytes(key, this.get(key)));
    return super.set(key, value);
  }

  /** @param {unknown} key */
  delete(key) {
    this.#charge(-entryBytes(key, this.get(key)));
    return super.delete(key);
  }

  clear() {
    this.#charge(-this.#bytes);
    super.clear();
  }
}

/** @type {(array: Record<string, unknown>, key: string, value: unknown) => void} */
export function storeForAwk(array, key, value) {
  charge(entryBytes(key, value) - entryBytes(key, array[key]));
  array[key] = value;
}

/**
 * Counts what one step of a jq filter makes beyond its input, so that building a value piece by piece costs its size.
 * @type {(input: unknown, step: {type: string}, results: unknown[]) => unknown[]}
 */
export function countForJq(input, step, results) {
  /** @param {unknown} value */
  const bytes = (value) => textBytes(value) + (step.type === "BinaryOp" ? listBytes(value) : 0);
  for (const result of results) charge(Math.max(bytes(result) - bytes(input), 0));
  return results;
}
