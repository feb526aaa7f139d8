/** Trying again, for a while. `tabmind_server.models.retrying` follows the same rules. */

const WAIT_SECONDS = [0.5, 1, 2, 4, 8, 16];
const LONGEST_WAIT_SECONDS = 300; // the hub counts requests in windows of this length
/** Only this much progress earns a new round of tries, so that a trickle can't keep them going. */
const PROGRESS_BYTES = 2 ** 20;

/** A failure that may pass. */
export class Passing extends Error {
  /** How long the server asked us to wait. */
  seconds = 0;
}

/** @param {Response} response */
export async function causeOf(response) {
  const explained = response.headers.get("Content-Type")?.startsWith("text/plain");
  return (explained && (await response.text()).slice(0, 1000)) || `The server answered HTTP ${response.status}.`;
}

/** @param {Response} response */
export async function throwIfBusy(response) {
  const { status, headers } = response;
  if (status !== 408 && status !== 429 && status < 500) return response;
  const hub = status === 429 && /;\s*t=(\d+)/.exec(headers.get("RateLimit") ?? "")?.[1];
  const asked = headers.get("Retry-After") || hub || "0";
  const seconds = /^\d+$/.test(asked) ? Number(asked) : (Date.parse(asked) - Date.now()) / 1000 || 0;
  throw Object.assign(new Passing(`${await causeOf(response)} Try again later.`), { seconds });
}

/**
 * @template T
 * @param {() => Promise<T>} attempt
 * @param {{signal: AbortSignal, progress?: () => number, onWait?: (seconds: number) => void}} control
 * @returns {Promise<T>}
 */
export async function retrying(attempt, { signal, progress = () => 0, onWait }) {
  let mark = progress();
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof Passing) || error.seconds > LONGEST_WAIT_SECONDS) throw error;
      if (progress() >= mark + PROGRESS_BYTES) [mark, failures] = [progress(), 0];
      if (failures === WAIT_SECONDS.length) throw error;
      const seconds = Math.max(WAIT_SECONDS[failures], error.seconds);
      onWait?.(seconds);
      await new Promise((resolve) => {
        setTimeout(resolve, seconds * 1000);
        signal.addEventListener("abort", resolve);
      });
    }
  }
}
