/** Changing the workspace. It goes through the worker, where paths and limits are checked and undo is kept. */

import { askWorker } from "./mind.js";

/** @import {Change} from "./notices.js" */

/** @param {[string, Blob | undefined][]} files with no Blob, a file is deleted */
export const changeFiles = async (files) => /** @type {Change} */ (await askWorker("files", "change", files));

/** @param {string} id */
export const undoChange = async (id) => /** @type {Change} */ (await askWorker("files", "undo", id));
