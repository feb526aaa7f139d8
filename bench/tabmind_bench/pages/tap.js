/** Runs before Tabmind's page: notes when a reply is asked for, when its first text comes, and how it ends. */

(() => {
  const tap = { asked: 0, encoded: 0, firstText: 0, ended: 0, step: null, end: null, load: null };
  Object.assign(globalThis, { tap });
  globalThis.Worker = class extends Worker {
    /** @param {ConstructorParameters<typeof Worker>} values */
    constructor(...values) {
      super(...values);
      this.addEventListener("message", ({ data }) => {
        if (typeof data !== "string") return;
        const notice = JSON.parse(data);
        if (notice.type === "Loaded" || (notice.type === "Unloaded" && notice.error)) tap.load = notice;
        if (notice.type === "GenerationStart") tap.encoded = performance.now();
        if (notice.type === "GenerationEnd") tap.step = notice;
        if (notice.type.endsWith("Delta")) tap.firstText ||= performance.now();
        if (notice.type === "RunEnd" || notice.type === "ReplyFailed")
          Object.assign(tap, { end: notice, ended: performance.now() });
      });
    }

    /** @type {(message: unknown, transfer?: Transferable[] | StructuredSerializeOptions) => void} */
    postMessage(message, transfer) {
      if (typeof message === "string" && JSON.parse(message).type === "reply")
        Object.assign(tap, { asked: performance.now(), firstText: 0, end: null });
      super.postMessage(message, /** @type {Transferable[]} */ (transfer));
    }
  };
})();
