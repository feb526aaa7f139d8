/** Runs the embedding model on one CPU thread. */

import { answer } from "../calls.js";

/** @param {Blob} graph */
async function open(graph) {
  /** @type {typeof import("onnxruntime-web")} */
  const ort = await import(new URL("../vendor/onnxruntime/ort.wasm.min.mjs", import.meta.url).href);
  ort.env.wasm.numThreads = 1;
  ort.env.logLevel = "error";
  return {
    ort,
    session: await ort.InferenceSession.create(await graph.arrayBuffer(), { executionProviders: ["wasm"] }),
  };
}

/** @type {ReturnType<typeof open> | undefined} */
let opening;

/** @param {{graph: Blob, tokens: number[]}} values */
async function run({ graph, tokens }) {
  opening ??= open(graph);
  const { ort, session } = await opening;
  /** @param {(token: number) => bigint} value */
  const tensor = (value) => new ort.Tensor("int64", BigInt64Array.from(tokens, value), [1, tokens.length]);
  const feeds = { input_ids: tensor(BigInt), attention_mask: tensor(() => 1n), token_type_ids: tensor(() => 0n) };
  return (await session.run(feeds)).last_hidden_state.data;
}

addEventListener("message", (event) => answer(event, { run }));
