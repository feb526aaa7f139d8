/** Transformers.js as its own examples run it: a pipeline in a worker, streaming text to the page. */

/**
 * @typedef {object} Question
 * @property {object[]} messages
 * @property {number} tokens
 * @property {boolean} sample
 * @property {"none" | "new" | "kept"} cache
 * @property {{template: string, tools: object[], ids: number[]}} [script] a reply that the model is made to give
 */

/** @param {string} path */
const here = (path) => new URL(path, import.meta.url).href;

async function start() {
  const library = await import(here("transformers.js"));
  const runtime = here("ort-wasm-simd-threaded.asyncify");
  library.env.backends.onnx.wasm.wasmPaths = { mjs: `${runtime}.mjs`, wasm: `${runtime}.wasm` };
  Object.assign(library.env, {
    allowLocalModels: true,
    allowRemoteModels: false,
    localModelPath: "/",
    useBrowserCache: false,
  });
  const generate = await library.pipeline("text-generation", "model", { device: "webgpu", dtype: "q4f16" });
  let kept = new library.DynamicCache();

  /** @param {Question} question */
  const ask = async ({ messages, tokens, sample, cache, script }) => {
    if (cache === "new") {
      await kept.dispose();
      kept = new library.DynamicCache();
    }
    /** @type {number[]} */
    const times = [];
    const streamer = new library.TextStreamer(generate.tokenizer, {
      skip_prompt: true,
      callback_function: (/** @type {string} */ text) => postMessage({ text }),
      token_callback_function: () => times.push(performance.now()),
    });
    /** @type {(ids: unknown, logits: {data: Float32Array}) => unknown} */
    const force = (_, logits) => {
      logits.data[script?.ids[times.length] ?? 0] = 1000;
      return logits;
    };
    const asked = performance.now();
    const [{ generated_text }] = await generate(messages, {
      ...(sample ? { do_sample: true, temperature: 1, top_p: 0.95, min_new_tokens: tokens } : { do_sample: false }),
      ...(cache === "none" ? {} : { past_key_values: kept }),
      ...(script && { chat_template: script.template, tools: script.tools, logits_processor: [force] }),
      max_new_tokens: tokens,
      streamer,
    });
    return { text: generated_text.at(-1).content, times: times.map((time) => time - asked) };
  };
  /** @param {string} text */
  const encodeReply = (text) => [
    ...generate.tokenizer.encode(text, { add_special_tokens: false }),
    generate.tokenizer.eos_token_id,
  ];
  return { ask, encodeReply };
}

const started = start();
addEventListener("message", async ({ data }) => {
  try {
    postMessage({ answer: await Reflect.get(await started, data.name)(data.value) });
  } catch (error) {
    postMessage({ error: String(error) });
  }
});
