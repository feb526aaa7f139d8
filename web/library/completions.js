/** `chat.completions.create`. `tabmind.browser.completions` reads the request and writes the answer. */

import { command, on } from "../ui/mind.js";
import { inTurn } from "./turns.js";

/** @typedef {(values: never, options: {signal: AbortSignal}) => unknown} ToolFunction */
/** @typedef {{model?: string, stream?: boolean, tools?: {function?: {name: string, function?: ToolFunction}}[]}} Body */

/** @type {{functions: Map<string, ToolFunction>, take: (output: object) => void} | undefined} */
let current;
on("Output", ({ body }) => current?.take(body));

/** @type {(call: {name: string, arguments: never}, signal: AbortSignal) => Promise<string>} */
export async function runTool(call, signal) {
  const result = await current?.functions.get(call.name)?.(call.arguments, { signal });
  return typeof result === "string" ? result : JSON.stringify(result ?? null);
}

/**
 * @param {Body} body
 * @param {{signal?: AbortSignal}} [options]
 * @returns {Promise<object | AsyncGenerator<object>>} the completion, or with `stream` its chunks
 */
export async function create(body, { signal } = {}) {
  const tools = (Array.isArray(body.tools) ? body.tools : []).map((tool) => tool?.function);
  const functions = new Map(tools.flatMap((tool) => (tool?.function ? [[tool.name, tool.function]] : [])));
  const fields = { request: JSON.stringify(body), functions: [...functions.keys()] };
  const left = new AbortController();
  const control = { signal: AbortSignal.any([left.signal, ...(signal ? [signal] : [])]), stop: () => command("stop") };

  /** @type {ReadableStream<object>} */
  const outputs = new ReadableStream({
    start(queue) {
      const begin = () => {
        current = { functions, take: (output) => control.signal.aborted || queue.enqueue(output) };
        command("complete", fields);
      };
      inTurn("Completed", begin, control).then(
        ({ failure }) => (failure ? queue.error(Object.assign(new Error(failure.message), failure)) : queue.close()),
        (error) => queue.error(error),
      );
    },
  });
  const reader = outputs.getReader();
  // A request is refused before its first output, as over HTTP.
  let next = await reader.read();
  if (!body.stream && next.value) return next.value;
  return (async function* () {
    try {
      for (; !next.done; next = await reader.read()) yield next.value;
    } finally {
      left.abort();
    }
  })();
}
