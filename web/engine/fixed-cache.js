/** The fast path: one GPU buffer for each KV tensor, and a captured graph for single tokens. */

import { inputFor } from "./graph.js";
import { record, replay } from "./recording.js";

/** @import {Tensor} from "onnxruntime-web" */
/** @import {Parts, Runner} from "./engine.js" */
/** @import {Recording} from "./recording.js" */
/** @import {Gpu} from "./device.js" */

const UNCAPTURED = { extra: { gpu_graph_id: "-1" } };

/**
 * @param {Parts} parts
 * @param {Gpu} gpu
 * @returns {Runner}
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
  const dataType = ports.cache[0].past.type === "float16" ? "float16" : "float32";
  const tokenBytes = settings.headSize * (dataType === "float16" ? 2 : 4);
  /** Where each head of each tensor starts. */
  const heads = ports.cache.flatMap(({ past, present }) => {
    const dims = [1, settings.kvHeads, settings.capacity, settings.headSize];
    const buffer = storage(settings.kvHeads * settings.capacity * tokenBytes);
    feeds[past.name] = fetches[present] = ort.Tensor.fromGpuBuffer(buffer, { dataType, dims });
    return Array.from({ length: dims[1] }, (_, head) => ({ buffer, offset: head * settings.capacity * tokenBytes }));
  });

  const vocabulary = Number(ports.logits.shape.at(-1));
  const logits = storage(ports.maxRows * vocabulary * 4);
  const readback = gpu.createBuffer(logits.size, MAP_READ | COPY_DST);
  const inputs = ports.others.map((port) => ({
    port,
    buffer: storage(4 * (port.name === "input_ids" ? settings.capacity : ports.maxRows)),
  }));
  const oneRow = new Float32Array(vocabulary);

  /** @type {Recording | null} */
  let recording = null;
  /** @type {GPUCommandBuffer | null} */
  let nextStep = null;

  /**
   * @param {Recording | null} dispatches to run before the logits are copied out
   * @param {number} rows
   */
  function encode(dispatches, rows) {
    const encoder = device.createCommandEncoder();
    if (dispatches) replay(dispatches, encoder);
    encoder.copyBufferToBuffer(logits, 0, readback, 0, rows * oneRow.byteLength);
    return encoder.finish();
  }

  return {
    async forward(tokens, position, rows) {
      const step = tokens.length === 1 ? nextStep : null;
      for (const { port, buffer } of inputs) {
        const { values, dims } = inputFor(port, tokens, position, rows);
        device.queue.writeBuffer(buffer, 0, Int32Array.from(values));
        if (!step) feeds[port.name] = ort.Tensor.fromGpuBuffer(buffer, { dataType: "int32", dims });
      }
      if (step) nextStep = null;
      else {
        fetches.logits = ort.Tensor.fromGpuBuffer(logits, { dataType: "float32", dims: [1, rows, vocabulary] });
        if (tokens.length > 1 || !settings.capture) await session.run(feeds, fetches, UNCAPTURED);
        else recording = await record(device, () => session.run(feeds, fetches));
      }
      device.queue.submit([step ?? encode(null, rows)]);
      const result = rows === 1 ? oneRow : new Float32Array(rows * vocabulary);
      const mapped = readback.mapAsync(GPUMapMode.READ, 0, result.byteLength);
      // A step's commands don't depend on its token, so the next are encoded while the GPU runs these.
      nextStep ??= recording && encode(recording, 1);
      await mapped;
      result.set(new Float32Array(readback.getMappedRange(0, result.byteLength)));
      readback.unmap();
      return result;
    },

    async readCache(start, count) {
      const size = count * tokenBytes;
      const staging = device.createBuffer({ size: heads.length * size, usage: MAP_READ | COPY_DST });
      try {
        const encoder = device.createCommandEncoder();
        for (const [index, { buffer, offset }] of heads.entries())
          encoder.copyBufferToBuffer(buffer, offset + start * tokenBytes, staging, index * size, size);
        device.queue.submit([encoder.finish()]);
        await staging.mapAsync(GPUMapMode.READ);
        return new Uint8Array(staging.getMappedRange().slice(0));
      } finally {
        staging.destroy();
      }
    },

    writeCache(start, count, values) {
      const size = count * tokenBytes;
      for (const [index, { buffer, offset }] of heads.entries())
        device.queue.writeBuffer(buffer, offset + start * tokenBytes, values, index * size, size);
    },
  };
}
