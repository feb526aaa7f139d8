/** The fast path: one GPU buffer for each KV tensor, and a captured graph for single tokens. */

import { inputFor } from "./graph.js";
import { record, replay } from "./recording.js";

/** @import {Tensor} from "onnxruntime-web" */
/** @import {Parts} from "./engine.js" */
/** @import {Recording} from "./recording.js" */
/** @import {Gpu} from "./device.js" */

const UNCAPTURED = { extra: { gpu_graph_id: "-1" } };

/**
 * @param {Parts} parts
 * @param {Gpu} gpu
 */
export function fixedCache({ ort, session, ports, settings }, gpu) {
  const { device } = gpu;
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  /** @param {number} bytes */
  const storage = (bytes) => gpu.createBuffer(bytes, STORAGE | COPY_SRC | COPY_DST);

  /** @type {Record<string, Tensor>} */
  const feeds = {};
  /** @type {Record<string, Tensor>} */
  const fetches = {};
  for (const { past, present } of ports.cache) {
    const dims = [1, settings.kvHeads, settings.capacity, settings.headSize];
    const dataType = past.type === "float16" ? "float16" : "float32";
    const bytes = dims.reduce((a, b) => a * b, dataType === "float16" ? 2 : 4);
    feeds[past.name] = fetches[present] = ort.Tensor.fromGpuBuffer(storage(bytes), { dataType, dims });
  }

  const vocabulary = Number(ports.logits.shape.at(-1));
  const logits = storage(vocabulary * 4);
  const readback = gpu.createBuffer(logits.size, MAP_READ | COPY_DST);
  fetches.logits = ort.Tensor.fromGpuBuffer(logits, { dataType: "float32", dims: [1, 1, vocabulary] });
  const inputs = ports.others.map((port) => ({
    port,
    buffer: storage(port.name === "input_ids" ? settings.capacity * 4 : 4),
  }));
  const result = new Float32Array(vocabulary);

  /** @type {Recording | null} */
  let recording = null;
  /** @type {GPUCommandBuffer | null} */
  let nextStep = null;

  /** @param {Recording | null} dispatches to run before the logits are copied out */
  function encode(dispatches) {
    const encoder = device.createCommandEncoder();
    if (dispatches) replay(dispatches, encoder);
    encoder.copyBufferToBuffer(logits, 0, readback, 0, logits.size);
    return encoder.finish();
  }

  /**
   * @param {number[]} tokens
   * @param {number} position
   */
  return async (tokens, position) => {
    const step = tokens.length === 1 ? nextStep : null;
    for (const { port, buffer } of inputs) {
      const { values, dims } = inputFor(port, tokens, position);
      device.queue.writeBuffer(buffer, 0, Int32Array.from(values));
      if (!step) feeds[port.name] = ort.Tensor.fromGpuBuffer(buffer, { dataType: "int32", dims });
    }
    if (step) nextStep = null;
    else if (tokens.length > 1 || !settings.capture) await session.run(feeds, fetches, UNCAPTURED);
    else recording = await record(device, () => session.run(feeds, fetches));
    device.queue.submit([step ?? encode(null)]);
    const mapped = readback.mapAsync(GPUMapMode.READ);
    // A step's commands don't depend on its token, so the next are encoded while the GPU runs these.
    nextStep ??= recording && encode(recording);
    await mapped;
    result.set(new Float32Array(readback.getMappedRange(), 0, vocabulary));
    readback.unmap();
    return result;
  };
}
