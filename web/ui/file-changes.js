/** Changing the workspace. It goes through the worker, where paths and limits are checked and undo is kept. */

import { askWorker } from "./mind.js";

/**
 * @param {Promise<unknown>} asking
 * @returns {Promise<import("./notices.js").Change>}
 */
async function outcome(asking) {
  const answer = JSON.parse(String(await asking));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {[string, Blob | undefined][]} files with no Blob, a file is deleted */
export const changeFiles = (files) => outcome(askWorker("change", files));

/** @param {string} id */
export const undoChange = (id) => outcome(askWorker("undo", id));
