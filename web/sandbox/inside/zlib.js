/** The part of Node's zlib that just-bash imports, for gzip, gunzip, zcat and rg -z. */

import { Gunzip, gzipSync } from "../../vendor/bash/fflate.js";

const STEP_BYTES = 4096;

export { gzipSync };
export const constants = { Z_BEST_SPEED: 1, Z_DEFAULT_COMPRESSION: 6, Z_BEST_COMPRESSION: 9 };

/**
 * @param {Uint8Array} packed
 * @param {{maxOutputLength: number}} options
 */
export function gunzipSync(packed, { maxOutputLength }) {
  /** @type {Uint8Array[]} */
  const parts = [];
  let length = 0;
  const stream = new Gunzip((part) => {
    length += part.length;
    if (length > maxOutputLength) throw new RangeError(`more than ${maxOutputLength} bytes once unpacked`);
    parts.push(part);
  });
  // In steps, so that a bomb is stopped before it is unpacked.
  for (let at = 0; at < packed.length; at += STEP_BYTES)
    stream.push(packed.subarray(at, at + STEP_BYTES), at + STEP_BYTES >= packed.length);
  const whole = new Uint8Array(length);
  for (const part of parts.toReversed()) {
    length -= part.length;
    whole.set(part, length);
  }
  return whole;
}
