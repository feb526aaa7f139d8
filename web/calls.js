/** Calls with answers between the page and its worker, in either direction. Commands and notices are plain strings. */

/** @typedef {Record<string, (values: never, signal: AbortSignal) => unknown>} Handlers */

/**
 * @param {{postMessage(message: unknown, transfer: Transferable[]): void}} target
 * @param {string} name
 * @param {unknown} values
 * @param {AbortSignal} [signal] asks the other side to give up
 * @param {AbortSignal} [life] ends when the other side is gone
 * @returns {Promise<unknown>}
 */
export function call(target, name, values, signal, life) {
  const { port1, port2 } = new MessageChannel();
  const settled = new AbortController();
  const giveUp = () => port1.postMessage(null);
  target.postMessage({ name, values }, [port2]);
  if (signal?.aborted) giveUp();
  signal?.addEventListener("abort", giveUp, { signal: settled.signal });
  return new Promise((resolve, reject) => {
    life?.addEventListener("abort", () => reject(life.reason), { signal: settled.signal });
    port1.onmessage = ({ data }) => ("error" in data ? reject(new Error(data.error)) : resolve(data.result));
  }).finally(() => {
    port1.close();
    settled.abort();
  });
}

/**
 * @param {MessageEvent} event
 * @param {Handlers} handlers
 * @param {AbortSignal} [life] ends when the caller is gone
 */
export async function answer({ data, ports: [port] }, handlers, life) {
  const caller = new AbortController();
  port.onmessage = () => caller.abort();
  const signal = life ? AbortSignal.any([caller.signal, life]) : caller.signal;
  try {
    port.postMessage({ result: await handlers[data.name](/** @type {never} */ (data.values), signal) });
  } catch (error) {
    port.postMessage({ error: error instanceof Error ? error.message : String(error) });
  }
}
