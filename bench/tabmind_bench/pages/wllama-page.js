/** wllama with its prompt cache on: on WebGPU, or with "?cpu" on as many threads as Tabmind takes. */

/** @param {string} path */
const here = (path) => new URL(path, import.meta.url).href;

const { Wllama } = await import(here("wllama.js"));
const wllama = new Wllama({ default: here("wllama.wasm") }, { suppressNativeLog: true, skipVersionCheck: true });
wllama.setCompat(null); // it would fetch from a CDN
const onCpu = { n_gpu_layers: 0, n_threads: Math.min(navigator.hardwareConcurrency, 8) };
// It aborts if the GPU takes 30 s over a batch, as a software one does over the usual 512 tokens.
const { isFallbackAdapter, architecture } = (await navigator.gpu?.requestAdapter())?.info ?? {};
const onGpu = isFallbackAdapter || architecture === "swiftshader" ? { n_ubatch: 64 } : {};
await wllama.loadModelFromUrl(here("model/model.gguf"), {
  n_ctx: 5120, // with 8,192, SmolLM2's cache passes a binding limit of 128 MiB, and it aborts
  n_parallel: 1, // with more, attention would also pass over the other slots' tokens
  ...(import.meta.url.endsWith("?cpu") ? onCpu : onGpu),
});

/** @type {(question: import("./peer.js").Question) => Promise<import("./peer.js").Answer>} */
export async function ask({ messages, prompt, tokens, sample }) {
  document.body.textContent = "";
  const sampling = sample ? { temperature: 1, top_p: 0.95, ignore_eos: true } : { temperature: 0 };
  const options = { ...sampling, max_tokens: tokens, cache_prompt: true, stream: true };
  const asked = performance.now();
  const times = [];
  let count = 0;
  const chunks = prompt
    ? wllama.createCompletion({ prompt, ...options })
    : wllama.createChatCompletion({ messages, ...options });
  for await (const { choices, timings } of await chunks) {
    const text = choices[0]?.text ?? choices[0]?.delta.content;
    if (text || choices[0]?.finish_reason) times.push(performance.now() - asked);
    document.body.append(text ?? "");
    count = timings?.predicted_n ?? count;
  }
  return { text: document.body.textContent, tokens: count, asked, times };
}
