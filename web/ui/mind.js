/** The line to the worker: commands go down it, and notices come up. */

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
 * @param {"start" | "list" | "load" | "cancel" | "unload" | "delete" | "reply" | "stop"} type
 * @param {object} fields
 */
export function command(type, fields = {}) {
  worker?.postMessage(JSON.stringify({ type, ...fields }));
}

/** @param {(cause: string) => void} onCrash */
export function startWorker(onCrash) {
  worker = new Worker(new URL("../worker.js", import.meta.url), { type: "module" });
  worker.onerror = (event) => onCrash(event.message || "its files could not be fetched");
  worker.onmessage = ({ data }) => {
    const notice = JSON.parse(data);
    for (const listener of listeners.get(notice.type) ?? []) listener(/** @type {never} */ (notice));
  };
}
