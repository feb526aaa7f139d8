/** Lets one tab at a time hold a model on the GPU. */

const NAME = "tabmind-gpu";

export class GpuLock {
  #channel = new BroadcastChannel(NAME);
  /** @type {(() => void) | null} */
  #release = null;

  /** @param {() => void} onWanted called while this tab holds the lock and another waits for it */
  constructor(onWanted) {
    this.#channel.onmessage = () => this.#release && onWanted();
  }

  async isTaken() {
    const { held = [] } = await navigator.locks.query();
    return !this.#release && held.some((lock) => lock.name === NAME);
  }

  async isWanted() {
    const { pending = [] } = await navigator.locks.query();
    return pending.some((lock) => lock.name === NAME);
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<boolean>} false if the wait was given up
   */
  take(signal) {
    // Asked again and again, as the holder may change while this tab waits.
    const asking = setInterval(() => this.#channel.postMessage(null), 250);
    return new Promise((resolve) => {
      const hold = () =>
        new Promise((release) => {
          this.#release = () => release(null);
          resolve(true);
        });
      navigator.locks.request(NAME, { signal }, hold).catch(() => resolve(false));
    }).finally(() => clearInterval(asking));
  }

  release() {
    this.#release?.();
    this.#release = null;
  }
}
