/**
 * Evaluated in an engine's worker: makes the model give fixed replies, by raising one logit as each pass's are read
 * back. Every forward pass, the drafts, the constraints, the parser and the tools run as they always do.
 */

(() => {
  if ("script" in globalThis) return;
  /** @type {number[][]} */
  let replies = [];
  /** @type {number[]} */
  let reply = [];
  let vocabulary = Number.POSITIVE_INFINITY;
  let forced = 0;
  // Tabmind checks drafts, so there a pass's place in the reply is read from its total_sequence_length.
  let promptTokens = 0;
  /** @type {number[]} */
  let inputs = [];

  /** @type {(scripted: number[][], vocabularySize: number) => void} */
  function load(scripted, vocabularySize) {
    [replies, reply, vocabulary, forced] = [scripted, scripted[0], vocabularySize, 0];
  }

  const tell = globalThis.postMessage.bind(globalThis);
  Reflect.set(globalThis, "postMessage", (/** @type {unknown} */ message, /** @type {never} */ transfer) => {
    const notice = typeof message === "string" && JSON.parse(message);
    if (notice.type === "GenerationStart") [reply, promptTokens] = [replies.shift() ?? [], notice.input_tokens];
    if (notice.type === "GenerationEnd") reply = [];
    tell(message, transfer);
  });

  const writeBuffer = GPUQueue.prototype.writeBuffer;
  GPUQueue.prototype.writeBuffer = function (...values) {
    if (values[2] instanceof Int32Array) inputs.push(values[2][0]);
    return writeBuffer.apply(this, values);
  };

  const getMappedRange = GPUBuffer.prototype.getMappedRange;
  GPUBuffer.prototype.getMappedRange = function (...values) {
    const range = getMappedRange.apply(this, values);
    const rows = range.byteLength / 4 / vocabulary;
    if (!(this.usage & GPUBufferUsage.MAP_READ) || !Number.isInteger(rows)) return range; // such as a saved KV cache
    for (let row = 0; row < rows; row++) {
      const token = reply[promptTokens ? inputs[2] - rows + row + 1 - promptTokens : forced++];
      if (token !== undefined) new Float32Array(range)[row * vocabulary + token] = 1000;
    }
    inputs = [];
    return range;
  };
  Object.assign(globalThis, { script: { load } });
})();
