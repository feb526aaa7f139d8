/** Transformers.js as its own examples run it: a pipeline in a worker, streaming text to the page. */

/** @typedef {{messages: object[], tokens: number, sample: boolean, cache: "none" | "new" | "kept"}} Question */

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
  return async ({ messages, tokens, sample, cache }) => {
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
    const asked = performance.now();
    const [{ generated_text }] = await generate(messages, {
      ...(sample ? { do_sample: true, temperature: 1, top_p: 0.95, min_new_tokens: tokens } : { do_sample: false }),
      ...(cache === "none" ? {} : { past_key_values: kept }),
      max_new_tokens: tokens,
      streamer,
    });
    return { text: generated_text.at(-1).content, times: times.map((time) => time - asked) };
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
