/** One run of the agent: draws and stores its messages as they stream, whichever chat is on screen. */

import { showProblem } from "./dom.js";
import { count } from "./format.js";
import { command, on } from "./mind.js";
import { showStats } from "./status.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/** @import {Notices, ToolCall} from "./notices.js" */
/** @import {Transcript} from "./transcript.js" */

const SAVE_MS = 500;

export class Run {
  /** @type {Run | null} */
  static current = null;

  /** Whether the worker has begun a reply. Until then, nothing is stored. */
  accepted = false;
  #savedAt = 0;
  #timer = 0;
  /** @type {PromiseWithResolvers<void>} */
  #ended = Promise.withResolvers();
  ended = this.#ended.promise;

  /**
   * @param {Transcript} transcript its branch ends in the reply to be written
   * @param {StoredMessage[]} unsaved
   * @param {() => void} onAccepted
   */
  constructor(transcript, unsaved, onAccepted) {
    this.transcript = transcript;
    this.thread = transcript.thread;
    this.unsaved = unsaved;
    this.onAccepted = onAccepted;
    transcript.isBusy = true;
    this.view = transcript.streamLast();
    Run.current = this;
  }

  beginStep() {
    if (this.accepted) {
      this.view.finish();
      this.thread.append({ role: "assistant" });
      this.view = this.transcript.streamLast();
      return this.#store();
    }
    this.accepted = true;
    Object.assign(this.view.message, { ending: undefined, run: undefined });
    this.thread.save([...this.unsaved, this.view.message]);
    this.onAccepted();
  }

  /** @param {boolean} announced */
  #store(announced = true) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#savedAt = performance.now();
    this.thread.save(this.thread.path.slice(-1), announced);
  }

  /** @param {Partial<StoredMessage>} changes */
  grow(changes) {
    Object.assign(this.view.message, changes);
    this.view.update();
    // A hidden tab's timers are slowed down, so the timer is only for the last words before a pause.
    const wait = this.#savedAt + SAVE_MS - performance.now();
    if (wait <= 0) this.#store(false);
    else this.#timer ||= setTimeout(() => this.#store(false), wait);
  }

  /** @param {Notices["PassagesFound"]} event */
  addPassages({ passages }) {
    const question = this.thread.path.findLast(({ role }) => role === "user");
    if (question) this.unsaved = [...this.unsaved, Object.assign(question, { passages })];
  }

  /** @param {Notices["GenerationEnd"]} event */
  endStep({ message, reason, stats }) {
    Object.assign(this.view.message, message, { ending: reason, stats });
    this.view.complete();
    this.#store();
  }

  /**
   * @param {Notices["ToolCallCompleted"]} event
   * @param {boolean} failed
   */
  addResult({ message, seconds, change, images }, failed) {
    this.thread.append({ ...message, outcome: { seconds, change, images, failed } });
    this.transcript.draw();
    this.#store();
  }

  stop() {
    command("stop");
    if (!this.accepted || !this.view.message.ending) this.view.showActivity("Stopping…");
  }

  /** @param {Notices["RunEnd"]} [run] absent after a failure */
  end(run) {
    Run.current = null;
    this.transcript.isBusy = false;
    this.view.finish();
    if (this.accepted) {
      this.thread.path[this.thread.path.length - 1].run = run;
      this.#store();
    }
    this.#ended.resolve();
  }
}

/**
 * @param {ToolCall} call
 * @param {AbortSignal} signal
 */
export const approve = async (call, signal) => (await Run.current?.view.cards.get(call.id)?.ask(signal)) ?? false;

/**
 * @template {keyof Notices} Type
 * @param {Type} type
 * @param {(run: Run, notice: Notices[Type]) => void} listener
 */
function during(type, listener) {
  on(type, (notice) => Run.current && listener(Run.current, notice));
}

during("Reading", (run, { text }) => run.view.showActivity(text));
during("PassagesFound", (run, event) => run.addPassages(event));
during("GenerationStart", (run) => run.beginStep());
during("ContextTrimmed", (run, trimmed) => run.grow({ trimmed }));
during("PrefillProgress", (run, { done, total }) =>
  run.view.showActivity(`Reading ${count(done)} of ${count(total)} tokens`),
);
during("ThinkingDelta", (run, { text }) => run.grow({ reasoning: run.view.message.reasoning + text }));
during("TextDelta", (run, { text }) => run.grow({ content: run.view.message.content + text }));
during("ToolCallStart", (run, { name }) => run.view.showActivity(`Writing a call to ${name}…`));
during("GenerationProgress", (run, { stats }) => run.transcript.isShown && showStats(stats));
during("GenerationEnd", (run, event) => run.endStep(event));
during("ToolCallExecuting", (run, { call }) => run.view.cards.get(call.id)?.showRunning());
during("ToolCallCompleted", (run, event) => run.addResult(event, false));
during("ToolCallFailed", (run, event) => run.addResult(event, true));
during("ToolsLeftOut", (_, { problems }) => showProblem(problems.join("\n")));
during("RunEnd", (run, event) => run.end(event));
during("ReplyFailed", (run, { error }) => {
  showProblem(error);
  run.end();
});
