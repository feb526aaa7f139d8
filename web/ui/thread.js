/** One conversation in memory: its tree of messages, the branch that this tab is on, and saving what changes. */

import { changeConversation, pathTo, readTree, save } from "../storage/conversations.js";
import { clearProblem, showProblem } from "./dom.js";

/** @import {Conversation, StoredMessage, Tree} from "../storage/conversations.js" */

const TITLE_LENGTH = 80;
const RETRY_MS = 3000;

export class Thread {
  /** @type {Conversation} */
  conversation = { id: crypto.randomUUID(), title: "", updated: 0, leaf: "" };
  /** @type {StoredMessage[]} */
  path = [];
  /** @type {Map<string | null, StoredMessage>} */
  #messages = new Map();
  /** @type {Map<string | null, StoredMessage[]>} */
  #children = new Map();
  /** @type {Set<StoredMessage>} */
  #changed = new Set();
  /** Resolves once every save asked for so far has been tried. */
  saved = Promise.resolve();
  #retry = 0;
  /** Why the last save failed, until one succeeds. */
  problem = "";

  /** @param {Tree} [tree] */
  constructor(tree) {
    if (!tree) return;
    this.#merge(tree);
    this.endAt(tree.leaf);
  }

  /** Whether it has yet to get its first reply. */
  get isNew() {
    return !this.conversation.leaf;
  }

  /** @returns {Tree} */
  get tree() {
    return { ...this.conversation, messages: [...this.#messages.values()] };
  }

  /** @param {StoredMessage} message */
  siblings(message) {
    return this.#children.get(message.parent) ?? [];
  }

  /** @param {string | null} id the message after which the next one is added */
  endAt(id) {
    const byAge = [...this.#messages.values()].sort((a, b) => a.created - b.created);
    this.#children = Map.groupBy(byAge, ({ parent }) => parent);
    this.path = pathTo(this.#messages, id);
  }

  /** @param {string} id a message, whose newest branch is taken */
  goThrough(id) {
    let last = this.#messages.get(id);
    if (!last) return;
    for (let next = this.#children.get(id); next; next = this.#children.get(last.id)) last = next[next.length - 1];
    this.endAt(last.id);
  }

  /** @param {Partial<StoredMessage> & Pick<StoredMessage, "role">} fields */
  append(fields) {
    const parent = this.path.at(-1)?.id ?? null;
    const place = { id: crypto.randomUUID(), conversation: this.conversation.id, parent, created: Date.now() };
    /** @type {StoredMessage} */
    const message = { content: "", reasoning: "", tool_calls: [], tool_call_id: "", ...fields, ...place };
    this.#messages.set(message.id, message);
    this.endAt(message.id);
    return message;
  }

  /** @param {StoredMessage[]} messages ones that were never saved */
  discard(messages) {
    for (const { id } of messages) this.#messages.delete(id);
  }

  /** @param {Partial<Conversation>} changes */
  async change(changes) {
    Object.assign(this.conversation, changes);
    await changeConversation(this.conversation.id, changes);
  }

  /**
   * Never fails: what could not be written stays in memory, and is tried again.
   * @param {StoredMessage[]} messages
   * @param {boolean} announced whether the sidebars hear of it
   */
  save(messages, announced = true) {
    const [first] = this.path;
    const opening = first.content.trim() || (first.attachments ?? []).map(({ path }) => path).join(", ");
    this.conversation.title ||= opening.slice(0, TITLE_LENGTH).replace(/\s+/g, " ").toWellFormed();
    Object.assign(this.conversation, { updated: Date.now(), leaf: this.path.at(-1)?.id });
    for (const message of messages) this.#changed.add(message);
    this.#flush(announced);
  }

  /** @param {boolean} announced */
  #flush(announced) {
    clearTimeout(this.#retry);
    this.saved = this.saved.then(() => this.#write(announced || Boolean(this.problem)));
  }

  /** @param {boolean} announced */
  async #write(announced) {
    const changed = [...this.#changed];
    this.#changed.clear();
    try {
      for (;;) {
        const clash = await save(this.tree, changed, announced);
        if (!clash) break;
        this.#branchOff(clash);
      }
      clearProblem(this.problem);
      this.problem = "";
    } catch (error) {
      for (const message of changed) this.#changed.add(message);
      this.problem = `This chat could not be saved (${error}). Free some disk space, and keep this tab open: it tries again.`;
      showProblem(this.problem);
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.#flush(true), RETRY_MS);
    }
  }

  /** @param {StoredMessage} message a reply that two tabs have continued: this tab's version becomes a sibling */
  #branchOff(message) {
    const [old, id] = [message.id, crypto.randomUUID()];
    const next = this.path[this.path.indexOf(message) + 1];
    if (next?.parent === old) next.parent = id;
    if (this.conversation.leaf === old) this.conversation.leaf = id;
    this.#messages.delete(old);
    this.#messages.set(id, Object.assign(message, { id, created: Date.now(), revision: undefined }));
    this.endAt(this.path.at(-1)?.id ?? null);
  }

  /** @param {Tree} tree */
  #merge({ messages, ...conversation }) {
    this.conversation = conversation;
    for (const message of messages) {
      const known = this.#messages.get(message.id);
      if (!known || (message.revision ?? 0) > (known.revision ?? 0)) this.#messages.set(message.id, message);
    }
  }

  /**
   * Takes in what other tabs have stored, and stays on its own branch.
   * @param {() => boolean} isIdle asked once it has been read, as a reply may have begun meanwhile
   * @returns {Promise<boolean>} false if it has been deleted
   */
  async refresh(isIdle) {
    const saving = this.saved;
    await saving;
    const tree = await readTree(this.conversation.id);
    if (this.isNew || this.problem || saving !== this.saved || !isIdle()) return true;
    if (!tree) return false;
    this.#merge(tree);
    this.endAt(this.path.at(-1)?.id ?? null);
    return true;
  }
}
