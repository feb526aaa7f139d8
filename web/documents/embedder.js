/** Fetches the embedding model, and runs it in a worker of its own, so that indexing never holds up a reply. */

import { call } from "../calls.js";
import { download } from "../storage/download.js";
import * as models from "../storage/models.js";
import { EMBEDDER } from "./store.js";

/** @type {(url: string, size: number, sha256: string, signal: AbortSignal, onProgress: () => void) => Promise<File>} */
export function fetchFile(url, size, sha256, signal, onProgress) {
  return navigator.locks.request(`tabmind ${EMBEDDER}`, { signal }, async () => {
    // Another tab may have fetched it meanwhile.
    if (JSON.parse(await models.checkedSizes(EMBEDDER))[sha256] !== size) {
      await download(EMBEDDER, { url, size, sha256 }, { signal, onProgress });
    }
    return models.open(EMBEDDER, sha256);
  });
}

/** @param {Blob} graph */
export function startEmbedder(graph) {
  const worker = new Worker(new URL("embedder-worker.js", import.meta.url), { type: "module" });
  const crashed = new Promise((_, reject) => {
    worker.onerror = (event) => {
      event.preventDefault(); // or the page would take it for a crash of Python's worker
      reject(new Error(event.message || "Its worker could not be started."));
    };
  });
  /** @param {number[]} tokens */
  return async (tokens) => {
    try {
      return await Promise.race([call(worker, "run", { graph, tokens }), crashed]);
    } catch (error) {
      worker.terminate();
      throw error;
    }
  };
}
