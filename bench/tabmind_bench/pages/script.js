/**
 * Evaluated in Tabmind's worker: makes the model give fixed replies, by raising one logit as each step's are read
 * back. Every forward pass, the constraints, the parser and the tools run as they always do.
 */

(() => {
  /** @type {{replies: number[][]}} */
  const script = { replies: [] };
  /** @type {number[]} */
  let reply = [];
  let position = 0;

  const tell = globalThis.postMessage.bind(globalThis);
  Reflect.set(globalThis, "postMessage", (/** @type {unknown} */ message, /** @type {never} */ transfer) => {
    const type = typeof message === "string" && JSON.parse(message).type;
    if (type === "GenerationStart") reply = script.replies.shift() ?? [];
    if (type === "PrefillProgress") position = 0; // only the last chunk's logits are sampled
    tell(message, transfer);
  });

  const getMappedRange = GPUBuffer.prototype.getMappedRange;
  GPUBuffer.prototype.getMappedRange = function (...values) {
    const range = getMappedRange.apply(this, values);
    if (this.usage & GPUBufferUsage.MAP_READ && position < reply.length)
      new Float32Array(range)[reply[position++]] = 1000;
    return range;
  };
  Object.assign(globalThis, { script });
})();
