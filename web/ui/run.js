/** One run of the agent: draws and stores its messages as they stream. */

import { save } from "../storage/conversations.js";
import { showProblem } from "./dom.js";
import { count } from "./format.js";
import { on } from "./mind.js";
import { showStats } from "./status.js";
import { cards } from "./tool-card.js";
import { MessageView } from "./transcript.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/** @import {Message, Notices} from "./notices.js" */
/** @typedef {{id: string, messages: StoredMessage[]}} Thread */

const SAVE_MS = 500;
const TITLE_LENGTH = 80;

/**
 * @param {Thread} thread
 * @param {Partial<Message> & Pick<Message, "role">} fields
 */
export function append({ id: conversation, messages }, fields) {
  const place = { id: crypto.randomUUID(), conversation, parent: messages.at(-1)?.id ?? null, created: Date.now() };
  /** @type {StoredMessage} */
  const message = { content: "", reasoning: "", tool_calls: [], tool_call_id: "", ...fields, ...place };
  messages.push(message);
  return message;
}

/**
 * Makes the thread a conversation of its own, so that what another tab added to the old one is kept too.
 * @param {Thread} thread
 */
function fork(thread) {
  thread.id = crypto.randomUUID();
  thread.messages.forEach((message, index) => {
    const parent = thread.messages[index - 1]?.id ?? null;
    Object.assign(message, { id: crypto.randomUUID(), conversation: thread.id, parent });
  });
}

export class Run {
  /** @type {Run | null} */
  static current = null;

  /** Whether the worker has begun a reply. Until then, nothing is stored. */
  accepted = false;
  #savedAt = 0;
  /** @type {PromiseWithResolvers<void>} */
  #ended = Promise.withResolvers();
  ended = this.#ended.promise;

  /**
   * @param {Thread} thread
   * @param {number} firstNew the index of its first message that is not stored yet
   * @param {() => void} onListed called once the conversation is in the store, under an id that may be new
   */
  constructor(thread, firstNew, onListed) {
    this.thread = thread;
    this.unsaved = firstNew;
    this.onListed = onListed;
    this.view = new MessageView(append(thread, { role: "assistant" }), true);
    Run.current = this;
  }

  /** Stores the last message, and any before it that are new. */
  async store() {
    const { id, messages } = this.thread;
    const title = messages[0].content.trim().slice(0, TITLE_LENGTH).replace(/\s+/g, " ").toWellFormed();
    const leaf = messages[messages.length - 1].id;
    const from = this.unsaved;
    this.unsaved = messages.length - 1;
    this.#savedAt = performance.now();
    try {
      if (await save({ id, title, updated: Date.now(), leaf }, [...messages], from)) return;
      if (id === this.thread.id) fork(this.thread);
      await this.store();
      this.onListed();
    } catch (error) {
      this.unsaved = Math.min(this.unsaved, from);
      showProblem(`This chat could not be saved (${error}). Copy what you need, and free some disk space.`);
    }
  }

  beginStep() {
    if (this.view.message.ending) {
      this.view.finish();
      this.view = new MessageView(append(this.thread, { role: "assistant" }), true);
    }
    this.store().then(this.accepted ? null : this.onListed);
    this.accepted = true;
  }

  /** @param {Partial<StoredMessage>} changes */
  grow(changes) {
    Object.assign(this.view.message, changes);
    this.view.update();
    if (performance.now() - this.#savedAt > SAVE_MS) this.store();
  }

  /** @param {Notices["GenerationEnd"]} event */
  endStep({ message, reason, stats }) {
    Object.assign(this.view.message, message, { ending: reason, stats });
    this.view.complete();
    this.store();
  }

  /**
   * @param {Notices["ToolCallCompleted"]} event
   * @param {boolean} failed
   */
  addResult({ message, seconds, change, images }, failed) {
    const stored = Object.assign(append(this.thread, message), { outcome: { seconds, change, images, failed } });
    this.store();
    cards.get(message.tool_call_id)?.showResult(stored);
  }

  /** @param {Notices["RunEnd"]} [run] absent after a failure */
  end(run) {
    Run.current = null;
    if (this.accepted) {
      this.thread.messages[this.thread.messages.length - 1].run = run;
      this.view.finish();
      this.store();
    }
    this.#ended.resolve();
  }
}

/**
 * @template {keyof Notices} Type
 * @param {Type} type
 * @param {(run: Run, notice: Notices[Type]) => void} listener
 */
function during(type, listener) {
  on(type, (notice) => Run.current && listener(Run.current, notice));
}

during("GenerationStart", (run) => run.beginStep());
during("ContextTrimmed", (run, trimmed) => run.grow({ trimmed }));
during("PrefillProgress", (run, { done, total }) =>
  run.view.showActivity(`Reading ${count(done)} of ${count(total)} tokens`),
);
during("ThinkingDelta", (run, { text }) => run.grow({ reasoning: run.view.message.reasoning + text }));
during("TextDelta", (run, { text }) => run.grow({ content: run.view.message.content + text }));
during("ToolCallStart", (run, { name }) => run.view.showActivity(`Writing a call to ${name}…`));
during("GenerationProgress", (_, { stats }) => showStats(stats));
during("GenerationEnd", (run, event) => run.endStep(event));
during("ToolCallExecuting", (_, { call }) => cards.get(call.id)?.showRunning());
during("ToolCallCompleted", (run, event) => run.addResult(event, false));
during("ToolCallFailed", (run, event) => run.addResult(event, true));
during("ToolsLeftOut", (_, { problems }) => showProblem(problems.join("\n")));
during("RunEnd", (run, event) => run.end(event));
during("ReplyFailed", (run, { error }) => {
  showProblem(error);
  run.end();
});
