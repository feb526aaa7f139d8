/** Runs before Tabmind's page, and times what a user waits for, up to the frame that shows it. */

(() => {
  const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

  /** @param {string} path */
  const module = (path) => import(new URL(path, document.scripts[0].src).href);

  /**
   * @param {() => unknown} isDone
   * @returns {Promise<number>} when, from the start of the visit
   */
  async function until(isDone) {
    await new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (!isDone()) return;
        observer.disconnect();
        resolve(null);
      });
      observer.observe(document, { childList: true, subtree: true });
    });
    await painted();
    return performance.now();
  }

  /** @type {(act: () => void, isDone: () => unknown) => Promise<number>} */
  async function time(act, isDone) {
    const [start, end] = [performance.now(), until(isDone)];
    act();
    return (await end) - start;
  }

  /** @type {(selector: string, text: string) => HTMLElement | undefined} */
  const holding = (selector, text) =>
    [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))].find((element) =>
      element.textContent.includes(text),
    );

  const speed = {
    visit: until(() => ["#chats a", "article", "#message"].every((selector) => document.querySelector(selector))),

    /** @param {string} word */
    search(word) {
      const box = Object.assign(document.getElementById("search") ?? new EventTarget(), { value: word });
      return time(
        () => box.dispatchEvent(new Event("input")),
        () => holding("#chats mark", word),
      );
    },

    /** @type {(title: string, lastWords: string) => Promise<number>} */
    open: (title, lastWords) =>
      time(
        () => holding("#chats a", title)?.click(),
        () => holding(".turn:last-child", lastWords),
      ),

    /**
     * Streams a reply into the open chat as a run does, but with no wait between drawings.
     * @param {string[]} pieces what each drawing adds
     * @returns {Promise<number[]>} the time of each, with its layout
     */
    async draw(pieces) {
      const { shown } = await module("conversation.js");
      const message = shown.thread.append({ role: "assistant" });
      const view = shown.streamLast();
      const times = [];
      for (const piece of pieces) {
        const start = performance.now();
        message.content += piece;
        view.update();
        view.showActivity(""); // which draws what is pending
        view.element.getBoundingClientRect();
        times.push(performance.now() - start);
        await painted();
      }
      view.finish();
      return times;
    },
  };
  Object.assign(globalThis, { appSpeed: speed });
})();
