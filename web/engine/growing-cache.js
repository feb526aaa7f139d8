/** A KV cache that each run replaces with a longer one: for the CPU, and for graphs that run as published. */

import { inputFor } from "./graph.js";

/** @import {Tensor} from "onnxruntime-web" */
/** @import {Parts, Runner} from "./engine.js" */

/**
 * @param {Parts} parts
 * @returns {Runner}
 */
export function growingCache({ ort, session, ports, settings }) {
  const { kvHeads, headSize } = settings;
  const { type } = ports.cache[0].past;
  const Values = type === "float16" ? Uint16Array : Float32Array;
  const tokenBytes = headSize * Values.BYTES_PER_ELEMENT;
  /** @type {Record<string, Tensor>} */
  const cache = {};

  /** @param {Tensor} tensor */
  function headsOf({ data, dims }) {
    const { buffer, byteOffset } = /** @type {Float32Array} */ (data);
    const size = dims[2] * tokenBytes;
    return Array.from({ length: kvHeads }, (_, head) => new Uint8Array(buffer, byteOffset + head * size, size));
  }
  const allHeads = () => ports.cache.flatMap(({ past }) => headsOf(cache[past.name]));

  /** @param {number} length each tensor is cut or padded to it. One on the GPU can only be emptied. */
  function resize(length) {
    for (const { past } of ports.cache) {
      const old = cache[past.name];
      if (old?.dims[2] === length) continue;
      cache[past.name] = new ort.Tensor(type, new Values(kvHeads * length * headSize), [1, kvHeads, length, headSize]);
      const kept = old && length ? headsOf(old) : [];
      for (const [index, head] of headsOf(cache[past.name]).entries())
        head.set(kept[index]?.subarray(0, head.length) ?? []);
      old?.dispose();
    }
  }

  return {
    async forward(tokens, position, rows) {
      resize(position);
      const feeds = { ...cache };
      for (const port of ports.others) {
        const { values, dims } = inputFor(port, tokens, position, rows);
        feeds[port.name] = new ort.Tensor(port.type, values, dims);
      }
      const outputs = await session.run(feeds);
      for (const { past, present } of ports.cache) {
        cache[past.name].dispose();
        cache[past.name] = outputs[present];
      }
      const logits = /** @type {Float32Array} */ (await outputs.logits.getData(true));
      return Float32Array.from(logits.subarray(-rows * Number(outputs.logits.dims.at(-1))));
    },

    async readCache(start, count) {
      const heads = allHeads();
      const size = count * tokenBytes;
      const values = new Uint8Array(heads.length * size);
      for (const [index, head] of heads.entries())
        values.set(head.subarray(start * tokenBytes, start * tokenBytes + size), index * size);
      return values;
    },

    writeCache(start, count, values) {
      resize(start + count);
      const size = count * tokenBytes;
      for (const [index, head] of allHeads().entries())
        head.set(values.subarray(index * size, (index + 1) * size), start * tokenBytes);
    },
  };
}
