/** Boots Python, and lends it what only a browser can do. `tabmind.browser.worker` takes it from there. */

import { answer, call } from "./calls.js";
import { describeDevice } from "./engine/device.js";
import { openEngine } from "./engine/engine.js";
import { GpuLock } from "./engine/gpu-lock.js";
import { readTokenizer } from "./engine/tokenizer.js";
import { post } from "./post.js";
import { dropDamaged } from "./storage/checks.js";
import { download } from "./storage/download.js";
import * as kv from "./storage/kv.js";
import * as store from "./storage/models.js";
import { retrying, throwIfBusy } from "./storage/retrying.js";
import * as workspace from "./storage/workspace.js";
import { loadPyodide } from "./vendor/pyodide/pyodide.js";

const site = new URL("../../", import.meta.url);
const lock = new GpuLock(() => command(JSON.stringify({ type: "park" })));
let waiting = new AbortController();

const host = {
  store: { ...store, dropDamaged },
  kv: { ...kv },
  workspace: {
    get: workspace.get,
    put: workspace.put,
    /** @param {workspace.Area} area */
    sizes: async (area) =>
      JSON.stringify(Object.fromEntries([...(await workspace.entries(area))].map(([key, { size }]) => [key, size]))),
  },
  /** @param {string} path for what start-up does without */
  importModule: async (path) => ({ ...(await import(new URL(path, import.meta.url).href)) }),
  readTokenizer,
  post,
  /** @type {(name: string, json: string, signal: AbortSignal) => Promise<unknown>} */
  askPage: (name, json, signal) => call(self, name, JSON.parse(json), signal),
  newAbortController: () => new AbortController(),
  /** @param {string} json */
  tell: (json) => postMessage(json),
  /** @param {string} path */
  resolve: (path) => new URL(path, site).href,
  describeDevice: async () => JSON.stringify(await describeDevice()),
  gpuIsTaken: () => lock.isTaken(),
  gpuIsWanted: () => lock.isWanted(),
  takeGpu: () => lock.take(waiting.signal),
  releaseGpu: () => lock.release(),
  newFileMap: () => new Map(),
  /** @type {(graph: Blob, shards: Map<string, Blob>, settings: string) => ReturnType<typeof openEngine>} */
  openEngine: (graph, shards, settings) => openEngine(graph, shards, JSON.parse(settings)),
  /** @type {(model: string, url: string, size: number, sha256: string, onProgress: () => void, signal: AbortSignal) => Promise<void>} */
  download: (model, url, size, sha256, onProgress, signal) =>
    download(model, { url, size, sha256 }, { signal, onProgress }),
  abortWaiting() {
    waiting.abort();
    waiting = new AbortController();
  },
  /**
   * @param {string} method
   * @param {string} path
   * @param {number} seconds
   * @param {boolean} patient whether to wait for a busy server, until Cancel
   */
  async request(method, path, seconds, patient = false) {
    const signal = AbortSignal.any([AbortSignal.timeout(seconds * 1000), ...(patient ? [waiting.signal] : [])]);
    const ask = () => fetch(new URL(path, site), { method, cache: "no-store", signal });
    const response = await (patient ? retrying(() => ask().then(throwIfBusy), { signal }) : ask());
    const isPlainText = response.headers.get("Content-Type")?.startsWith("text/plain") ?? false;
    return { status: response.status, text: await response.text(), isPlainText };
  },
};

/** @param {string} name */
async function fetchArchive(name) {
  const response = await fetch(new URL(`python/${name}.zip`, import.meta.url));
  if (!response.ok) throw new Error(`${response.url} answered HTTP ${response.status}.`);
  return response.arrayBuffer();
}

async function boot() {
  const [pyodide, ...archives] = await Promise.all([
    loadPyodide({
      indexURL: new URL("vendor/pyodide/", import.meta.url).href,
      stdLibURL: new URL("python/stdlib.zip", import.meta.url).href,
    }),
    ...["libraries", "tabmind"].map(fetchArchive),
  ]);
  // Else whatever awaits Python would wait for ever.
  Reflect.get(pyodide, "_api").on_fatal = reportError.bind(self);
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  for (const archive of archives) pyodide.unpackArchive(archive, "zip", { extractDir });
  const pythonBytes = () => Reflect.get(pyodide, "_module").HEAP8.length;
  return { worker: pyodide.pyimport("tabmind.browser.worker").Worker({ ...host, pythonBytes }) };
}

// The page waits for this lock, and so learns of a death that fires no event.
navigator.locks.request(self.name, () => new Promise(() => host.tell(JSON.stringify({ type: "Alive" }))));

const booted = boot();
booted.catch(reportError);

/** @param {string} json */
async function command(json) {
  // Python handles its own errors, so this is a crash of Pyodide itself.
  await booted.then(({ worker }) => worker.handle(json)).catch(reportError);
}

addEventListener("message", async (event) => {
  if (typeof event.data === "string") return command(event.data);
  const { worker } = await booted;
  /** @type {(question: {service: string, method: string, values: unknown}, signal: AbortSignal) => Promise<unknown>} */
  async function ask({ service, method, values }, signal) {
    const { result, error } = await worker.ask(service, method, values, signal);
    if (error) throw new Error(error);
    return result;
  }
  answer(event, { ask });
});
