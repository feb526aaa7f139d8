/** Runs the embedding model in a worker of its own, so that indexing never holds up a reply. */

import { call } from "../calls.js";

/** @param {Blob} graph */
export function startEmbedder(graph) {
  const worker = new Worker(new URL("embedder-worker.js", import.meta.url), { type: "module" });
  const life = new AbortController();
  life.signal.onabort = () => worker.terminate();
  worker.onerror = (event) => {
    event.preventDefault(); // or the page would take it for a crash of Python's worker
    life.abort(new Error(event.message || "Its worker could not be started."));
  };
  /** @param {number[]} tokens */
  return async (tokens) => {
    life.signal.throwIfAborted();
    return call(worker, "run", { graph, tokens }, undefined, life.signal).catch((error) => {
      life.abort(error);
      throw error;
    });
  };
}
