/** Calls with answers between the page and its worker, in either direction. Commands and notices are plain strings. */

/** @typedef {Record<string, (values: never, signal: AbortSignal) => unknown>} Handlers */

/**
 * @param {{postMessage(message: unknown, transfer: Transferable[]): void}} target
 * @param {string} name
 * @param {unknown} values
 * @param {AbortSignal} [signal]
 * @returns {Promise<unknown>}
 */
export function call(target, name, values, signal) {
  const { port1, port2 } = new MessageChannel();
  target.postMessage({ name, values }, [port2]);
  signal?.addEventListener("abort", () => port1.postMessage(null));
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => {
      port1.close();
      if ("error" in data) reject(new Error(data.error));
      else resolve(data.result);
    };
  });
}

/**
 * @param {MessageEvent} event
 * @param {Handlers} handlers
 */
export async function answer({ data, ports: [port] }, handlers) {
  const caller = new AbortController();
  port.onmessage = () => caller.abort();
  try {
    port.postMessage({ result: await handlers[data.name](/** @type {never} */ (data.values), caller.signal) });
  } catch (error) {
    port.postMessage({ error: error instanceof Error ? error.message : String(error) });
  }
}
