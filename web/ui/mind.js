/** The line to the worker: commands go down it, and notices come up. */

import { answer, call } from "../calls.js";

/** @import {Notices} from "./notices.js" */

/** @type {Map<string, ((notice: never) => void)[]>} */
const listeners = new Map();
/** @type {Worker | undefined} */
let worker;

/**
 * @template {keyof Notices} Type
 * @param {Type} type
 * @param {(notice: Notices[Type]) => void} listener
 */
export function on(type, listener) {
  listeners.set(type, [...(listeners.get(type) ?? []), listener]);
}

/**
 * @param {"start" | "list" | "load" | "cancel" | "unload" | "delete" | "reply" | "prepare" | "speed_test" | "stop"} type
 * @param {object} fields
 */
export function command(type, fields = {}) {
  worker?.postMessage(JSON.stringify({ type, ...fields }));
}

/**
 * Calls a method of one of `tabmind.browser.services`, even while a reply runs.
 * @param {"files" | "conversations" | "documents"} service
 * @param {string} method
 * @param {unknown} [values]
 * @param {AbortSignal} [signal]
 */
export async function askWorker(service, method, values, signal) {
  if (!worker) throw new Error("Tabmind has not started.");
  return call(worker, "ask", { service, method, values }, signal);
}

/**
 * @param {import("../calls.js").Handlers} handlers what the worker may ask of the page
 * @param {(cause: string) => void} onCrash
 */
export function startWorker(handlers, onCrash) {
  worker = new Worker(new URL("../worker.js", import.meta.url), { type: "module" });
  worker.onerror = (event) => onCrash(event.message || "its files could not be fetched");
  worker.onmessage = (event) => {
    if (typeof event.data !== "string") return answer(event, handlers);
    const notice = JSON.parse(event.data);
    for (const listener of listeners.get(notice.type) ?? []) listener(/** @type {never} */ (notice));
  };
}
