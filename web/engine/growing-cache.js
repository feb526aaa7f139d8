/** A KV cache that each run replaces with a longer one: for the CPU, and for graphs that run as published. */

import { inputFor } from "./graph.js";

/** @import {Tensor} from "onnxruntime-web" */
/** @import {Parts} from "./engine.js" */

/** @param {Parts} parts */
export function growingCache({ ort, session, ports, settings }) {
  const { kvHeads, headSize } = settings;
  /** @type {Record<string, Tensor>} */
  const cache = {};

  /**
   * The first `length` positions of a tensor. One on the GPU can only be emptied.
   * @param {Tensor | undefined} tensor
   * @param {Tensor.Type} type
   * @param {number} length
   */
  function truncated(tensor, type, length) {
    if (tensor?.dims[2] === length) return tensor;
    const Values = type === "float16" ? Uint16Array : Float32Array;
    const kept = new Values(kvHeads * length * headSize);
    if (tensor && length) {
      const old = /** @type {Float32Array} */ (tensor.data);
      for (let head = 0; head < kvHeads; head++) {
        const start = (head * old.length) / kvHeads;
        kept.set(old.subarray(start, start + length * headSize), head * length * headSize);
      }
    }
    tensor?.dispose();
    return new ort.Tensor(type, kept, [1, kvHeads, length, headSize]);
  }

  /**
   * @param {number[]} tokens
   * @param {number} position
   */
  return async (tokens, position) => {
    for (const { past } of ports.cache) cache[past.name] = truncated(cache[past.name], past.type, position);
    const feeds = { ...cache };
    for (const port of ports.others) {
      const { values, dims } = inputFor(port, tokens, position);
      feeds[port.name] = new ort.Tensor(port.type, values, dims);
    }
    const outputs = await session.run(feeds);
    for (const { past, present } of ports.cache) {
      cache[past.name].dispose();
      cache[past.name] = outputs[present];
    }
    const rows = /** @type {Float32Array} */ (await outputs.logits.getData(true));
    return Float32Array.from(rows.subarray(-Number(outputs.logits.dims.at(-1))));
  };
}
