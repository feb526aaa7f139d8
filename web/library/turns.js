/** The library asks the worker one thing at a time, and waits for the notice that ends it. */

import { on } from "../ui/mind.js";

/** @import {Notices} from "../ui/notices.js" */

const ENDINGS = /** @type {const} */ (["Choices", "Loaded", "Unloaded", "Completed", "ReplyFailed", "ChoreFailed"]);

/** @type {Promise<unknown>} */
let last = Promise.resolve();
/** @type {(type: (typeof ENDINGS)[number], notice: never) => void} */
let hear = () => {};
for (const type of ENDINGS) on(type, (notice) => hear(type, /** @type {never} */ (notice)));

/**
 * @template {(typeof ENDINGS)[number]} Type
 * @param {Type} wanted
 * @param {() => void} start
 * @param {{signal?: AbortSignal, stop?: () => void}} control an abort rejects at once, and the next turn waits for `stop`
 * @returns {Promise<Notices[Type]>}
 */
export function inTurn(wanted, start, { signal, stop = () => {} } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let running = false;
    const abort = () => {
      reject(signal?.reason);
      if (running) stop();
    };
    signal?.addEventListener("abort", abort);
    /** @returns {Promise<Notices[Type]>} */
    const turn = () =>
      new Promise((done, failed) => {
        signal?.throwIfAborted();
        hear = (type, /** @type {Notices[Type] & {error?: string}} */ notice) => {
          if (type === wanted) done(notice);
          else if (type.endsWith("Failed") || type === "Unloaded") failed(new Error(notice.error));
        };
        running = true;
        start();
      });
    last = last
      .then(turn)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}
