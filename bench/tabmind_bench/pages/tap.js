/** Runs before Tabmind's page: notes when a reply is asked for, when its first text comes, and how it ends. */

(() => {
  const tap = { asked: 0, firstText: 0, end: null };
  Object.assign(globalThis, { tap });
  globalThis.Worker = class extends Worker {
    /** @param {ConstructorParameters<typeof Worker>} values */
    constructor(...values) {
      super(...values);
      this.addEventListener("message", ({ data }) => {
        const notice = JSON.parse(data);
        if (notice.type.endsWith("Delta")) tap.firstText ||= performance.now();
        if (notice.type === "GenerationEnd" || notice.type === "ReplyFailed") tap.end = notice;
      });
    }

    /** @param {string} command */
    postMessage(command) {
      if (JSON.parse(command).type === "reply")
        Object.assign(tap, { asked: performance.now(), firstText: 0, end: null });
      super.postMessage(command);
    }
  };
})();
