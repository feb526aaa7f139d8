/** Transformers.js as its own examples run it: a pipeline in a worker, streaming text to the page. */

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
    useBrowserCache: true,
  });
  const generate = await library.pipeline("text-generation", "model", { device: "webgpu", dtype: "q4f16" });
  let kept = new library.DynamicCache();

  /** @type {(question: import("./peer.js").Question) => Promise<import("./peer.js").Answer>} */
  return async ({ messages, prompt, tokens, sample, cache, script }) => {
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
      logits.data[script[times.length]] = 1000;
      return logits;
    };
    const asked = performance.now();
    const [{ generated_text }] = await generate(prompt ?? messages, {
      ...(sample ? { do_sample: true, temperature: 1, top_p: 0.95, min_new_tokens: tokens } : { do_sample: false }),
      ...(cache === "none" ? {} : { past_key_values: kept }),
      ...(script.length && { logits_processor: [force] }),
      ...(prompt && { add_special_tokens: false, return_full_text: false }),
      max_new_tokens: tokens,
      streamer,
    });
    return {
      text: prompt ? generated_text : generated_text.at(-1).content,
      tokens: times.length,
      asked: performance.timeOrigin + asked,
      times: times.map((time) => time - asked),
    };
  };
}

const started = start();
addEventListener("message", async ({ data }) => {
  try {
    postMessage({ answer: await (await started)(data) });
  } catch (error) {
    postMessage({ error: String(error) });
  }
});
