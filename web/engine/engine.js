/** Runs a model's graph on onnxruntime-web. This is the page's side of `tabmind.backend.Backend`. */

import "./workarounds.js";
import { faults, Gpu, POWER_PREFERENCE } from "./device.js";
import { fixedCache } from "./fixed-cache.js";
import { readPorts } from "./graph.js";
import { growingCache } from "./growing-cache.js";

/** @import {InferenceSession} from "onnxruntime-web" */
/**
 * @typedef {typeof import("onnxruntime-web")} Ort
 * @typedef {{precision: string, capacity: number, capture: boolean, readWhole: boolean, kvHeads: number, headSize: number}} Settings
 * @typedef {{ort: Ort, session: InferenceSession, ports: ReturnType<typeof readPorts>, settings: Settings}} Parts
 * @typedef {object} Runner
 * @property {(tokens: number[], position: number, rows: number) => Promise<Float32Array>} forward
 * @property {(start: number, count: number) => Promise<Uint8Array>} readCache these positions, head after head
 * @property {(start: number, count: number, values: Uint8Array<ArrayBuffer>) => void} writeCache
 */

// A failure inside the runtime can leave it unusable, so each one brings a new copy of it.
let failures = 0;

/**
 * Only the JSPI build streams weights to the GPU without holding them in memory.
 * @param {boolean} onGpu
 * @returns {Promise<Ort>}
 */
async function importRuntime(onGpu) {
  const build = !onGpu ? "wasm" : "Suspending" in WebAssembly ? "jspi" : "webgpu";
  /** @type {Ort} */
  const ort = await import(new URL(`../vendor/onnxruntime/ort.${build}.min.mjs#${failures}`, import.meta.url).href);
  ort.env.wasm.numThreads = !onGpu && crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, 8) : 1;
  if (onGpu) ort.env.webgpu.powerPreference = POWER_PREFERENCE;
  ort.env.logLevel = "error";
  return ort;
}

/** @type {(shards: Map<string, Blob>, readWhole: boolean) => Promise<{path: string, data: Blob | ArrayBuffer}[]>} */
const weightsOf = (shards, readWhole) =>
  Promise.all([...shards].map(async ([path, blob]) => ({ path, data: readWhole ? await blob.arrayBuffer() : blob })));

/**
 * In the other mode the runtime plans which tensors share memory, which takes seconds on a graph of this many nodes.
 * @type {InferenceSession.SessionOptions}
 */
const CPU_OPTIONS = { executionProviders: ["wasm"], executionMode: "parallel" };

/**
 * @param {InferenceSession.SessionOptions} common
 * @param {boolean} capture
 * @returns {InferenceSession.SessionOptions}
 */
function gpuOptions(common, capture) {
  let reads = 0;
  return {
    ...common,
    executionProviders: [{ name: "webgpu", validationMode: "wgpuOnly" }],
    preferredOutputLocation: "gpu-buffer",
    // The first read turns capture on in the provider. A second "true" would bind the inputs once for good,
    // which rules out prefill. The order of reads belongs to the pinned version, and a test watches it.
    get enableGraphCapture() {
      return capture && reads++ === 0;
    },
  };
}

/**
 * @param {Blob} graph
 * @param {Map<string, Blob>} shards by the names that the graph has for them
 * @param {Settings} settings
 */
export async function openEngine(graph, shards, settings) {
  const onGpu = settings.precision !== "cpu";
  const [ort, externalData] = await Promise.all([importRuntime(onGpu), weightsOf(shards, settings.readWhole)]);
  /** @type {Gpu | undefined} */
  let gpu;
  /** @type {InferenceSession | undefined} */
  let session;
  // The runtime destroys a device with its last session, and names it until it has made another.
  const earlierDevice = await ort.env.webgpu.device;

  async function close() {
    if (gpu?.fault) await abandon();
    await session?.release();
    gpu?.close();
  }

  /**
   * @param {unknown} [error]
   * @returns what to throw: the GPU's own fault, if that is what made the runtime fail
   */
  async function abandon(error) {
    failures++;
    session = undefined;
    const device = await ort.env.webgpu.device;
    const fault = device === earlierDevice ? gpu?.fault : faults.get(device);
    device?.destroy();
    return fault ? new Error(fault, { cause: error }) : error;
  }

  try {
    /** @type {InferenceSession.SessionOptions} */
    const common = { externalData, logSeverityLevel: 3 };
    const options = onGpu ? gpuOptions(common, settings.capture) : { ...common, ...CPU_OPTIONS };
    session = await ort.InferenceSession.create(new Uint8Array(await graph.arrayBuffer()), options);
    // Buffers can be bound only on the runtime's own device, not on one that it is handed.
    if (onGpu) gpu = new Gpu(await ort.env.webgpu.device);
    const ports = readPorts(session);
    const parts = { ort, session, ports, settings };
    const runner = gpu && ports.meetsContract ? fixedCache(parts, gpu) : growingCache(parts);
    /**
     * @template Result
     * @param {Promise<Result>} running
     */
    async function checked(running) {
      try {
        const result = await running;
        gpu?.throwIfFaulty();
        return result;
      } catch (error) {
        throw await abandon(error);
      }
    }
    return {
      capacity: settings.capacity,
      canRewind: !gpu || ports.meetsContract,
      maxRows: ports.maxRows,
      meetsContract: ports.meetsContract,
      captured: settings.capture,
      close,
      isFaulty: () => !session || Boolean(gpu?.fault),
      /** @type {Runner["forward"]} */
      forward: (tokens, position, rows) => checked(runner.forward(tokens, position, rows)),
      /** @type {Runner["readCache"]} */
      readCache: (start, count) => checked(runner.readCache(start, count)),
      writeCache: runner.writeCache,
    };
  } catch (error) {
    throw await abandon(error);
  }
}
