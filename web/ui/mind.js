/** The line to the worker: commands go down it, and notices come up. A worker that crashes is replaced. */

import { answer, call } from "../calls.js";

/** @import {Notices} from "./notices.js" */

/** @type {Map<string, ((notice: never) => void)[]>} */
const listeners = new Map();
/** @type {Worker | undefined} */
let worker;
/** Ends with the worker. */
let life = new AbortController();
/** @type {(cause: string) => void} */
let crash = () => {};

const MOST_RESTARTS = 2; // with nothing asked of the model in between
const STOP_SECONDS = 60;
let restarts = 0;
let replying = false;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let stopDeadline;
/** @type {Record<string, unknown>} the user's, by model */
let wishes = {};
/** @type {{model: string | null, loading: boolean}} */
let state = { model: null, loading: false };

/**
 * @template {keyof Notices} Type
 * @param {Type} type
 * @param {(notice: Notices[Type]) => void} listener
 */
export function on(type, listener) {
  listeners.set(type, [...(listeners.get(type) ?? []), listener]);
}

/**
 * @param {"start" | "list" | "load" | "pause" | "resume" | "cancel" | "unload" | "delete" | "reply" | "complete" | "prepare" | "speed_test" | "stop"} type
 * @param {Record<string, unknown>} fields
 */
export function command(type, fields = {}) {
  if (type === "start") {
    wishes = { .../** @type {object} */ (fields.wishes) };
    state = { model: /** @type {string | null} */ (fields.last_model), loading: false };
  }
  if (type === "load") wishes[String(fields.model)] = fields.wishes;
  if (type === "load" || type === "reply" || type === "complete") restarts = 0;
  replying ||= type === "reply";
  if (type === "stop" && replying) stopDeadline ??= setTimeout(() => crash("it did not stop"), STOP_SECONDS * 1000);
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
  return call(worker, "ask", { service, method, values }, signal, life.signal);
}

/**
 * @param {import("../calls.js").Handlers} handlers what the worker may ask of the page
 * @param {(cause: string) => void} onCrash called only if starting it again doesn't help
 */
export function startWorker(handlers, onCrash) {
  const name = `tabmind-worker ${crypto.randomUUID()}`;
  const started = new Worker(new URL("../worker.js", import.meta.url), { type: "module", name });
  worker = started;
  life = new AbortController();
  const { signal } = life;

  /** @param {string} cause */
  function replace(cause) {
    if (signal.aborted) return;
    const again = ++restarts <= MOST_RESTARTS;
    const error = `Tabmind crashed (${cause})${again ? " and was started again" : ""}.`;
    const { model, loading } = state;
    started.terminate();
    worker = undefined;
    life.abort(new Error(error));
    if (again) {
      startWorker(handlers, onCrash);
      // Loading it again would most likely crash again.
      command("start", { wishes, last_model: loading ? null : model });
      if (loading) emit({ type: "Unloaded", model, error: `${error} Try a smaller context or model.` });
    } else emit({ type: "Unloaded", error: `Tabmind keeps crashing (${cause}). Reload the page.` });
    emit({ type: "ReplyFailed", error });
    if (!again) onCrash(cause);
  }

  crash = replace;
  started.onerror = (event) => {
    event.preventDefault();
    replace(event.message || "its files could not be fetched");
  };
  started.onmessage = (event) => {
    if (signal.aborted) return;
    if (typeof event.data !== "string") return answer(event, handlers, signal);
    const notice = JSON.parse(event.data);
    if (notice.type === "Alive") navigator.locks.request(name, () => replace("the browser ended it"));
    else emit(notice);
  };
}

/** @param {{type: string, model?: string | null, error?: string}} notice */
function emit(notice) {
  const { type, model = null } = notice;
  if (type === "Loading" || type === "Loaded" || type === "Parked") state = { model, loading: type === "Loading" };
  if (type === "Unloaded") state = { model: null, loading: false };
  if (type === "RunEnd" || type === "ReplyFailed") {
    clearTimeout(stopDeadline);
    [replying, stopDeadline] = [false, undefined];
  }
  for (const listener of listeners.get(type) ?? []) listener(/** @type {never} */ (notice));
}
