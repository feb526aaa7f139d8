/** wllama on the CPU, with as many threads as Tabmind takes. */

/** @param {string} path */
const here = (path) => new URL(path, import.meta.url).href;

const { Wllama } = await import(here("wllama.js"));
const wllama = new Wllama({ default: here("wllama.wasm") }, { suppressNativeLog: true, skipVersionCheck: true });
wllama.setCompat(null); // it would fetch from a CDN
const threads = Math.min(navigator.hardwareConcurrency, 8);
const weights = await (await fetch(here("model/model.gguf"))).blob();
await wllama.loadModel([weights], { n_gpu_layers: 0, n_threads: threads, n_ctx: 4096 });

/** @param {{messages: object[], tokens: number}} question */
export async function ask({ messages, tokens }) {
  document.body.textContent = "";
  const asked = performance.now();
  const times = [];
  for await (const chunk of await wllama.createChatCompletion({
    messages,
    max_tokens: tokens,
    temperature: 0,
    stream: true,
  })) {
    const text = chunk.choices[0]?.delta.content;
    if (!text) continue;
    times.push(performance.now() - asked);
    document.body.append(text);
  }
  return { text: document.body.textContent, times };
}
