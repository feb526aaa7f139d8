/** Draws one step of a reply: its thought, its text and its calls. */

import { make } from "./dom.js";
import { count } from "./format.js";
import { MarkdownView } from "./markdown.js";
import { ToolCard } from "./tool-card.js";

/** @import {StoredMessage} from "../storage/conversations.js" */

// Drawing more often than this is not seen, and takes time from the model.
const DRAW_MS = 50;

const ENDINGS = {
  stop: "",
  tool_calls: "",
  length: "The reply reached its length limit.",
  cancelled: "Stopped.",
  unfinished: "This reply was interrupted.",
};

export class ReplyView {
  /** @type {Map<string, ToolCard>} by the id of their call */
  cards = new Map();
  #body = new MarkdownView(make("div"));
  #thought = make("div", { dir: "auto" });
  #thoughtLength = 0;
  #summary = make("summary");
  #details = make("details", { className: "thought quiet", hidden: true }, this.#summary, this.#thought);
  #note = make("p", { className: "note quiet" });
  #article = make("article", { className: "assistant", ariaLabel: "Assistant" }, this.#details, this.#body.element);
  element = make("div", {}, this.#article, this.#note);
  #timer = 0;
  #isGrowing = false;

  /** @param {StoredMessage} message */
  constructor(message) {
    this.message = message;
    this.complete();
    this.finish();
  }

  /** What it says, without its Markdown. */
  get text() {
    return this.#body.element.textContent;
  }

  /** The message is about to grow from what it holds. */
  begin() {
    this.#thought.textContent = this.message.reasoning;
    this.#article.ariaBusy = "true";
    this.#isGrowing = true;
    this.#draw();
  }

  /** Call it whenever the message has grown. */
  update() {
    this.#timer ||= setTimeout(() => this.#draw(), DRAW_MS);
  }

  /** @param {string} text shown until the reply grows */
  showActivity(text) {
    if (this.#timer) this.#draw();
    this.#note.textContent = text;
  }

  /** Draws the whole message with its calls. It stays busy while they run. */
  complete() {
    this.#isGrowing = false;
    this.#draw();
    for (const call of this.message.tool_calls) {
      const card = new ToolCard(call);
      this.cards.set(call.id, card);
      this.#article.append(card.element);
    }
  }

  finish() {
    if (this.#isGrowing) this.complete();
    for (const card of this.cards.values()) card.settle();
    this.#article.ariaBusy = "false";
  }

  #draw() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const ended = !this.#isGrowing;
    const { content, reasoning, trimmed, ending = "unfinished" } = this.message;
    this.#details.hidden = !/\S/.test(reasoning);
    const label = ended || content ? "Thought" : `Thinking… ${reasoning.slice(-80).replace(/\s+/g, " ")}`;
    this.#summary.textContent = reasoning && label;
    if (ended) this.#thought.textContent = reasoning.trim();
    else if (reasoning.length > this.#thoughtLength) this.#thought.append(reasoning.slice(this.#thoughtLength));
    this.#thoughtLength = reasoning.length;
    if (ended) this.#body.finish(content);
    else this.#body.grow(content);
    const { dropped_turns: turns, shortened_results: results } = trimmed ?? {};
    const notes = [
      turns &&
        `The ${turns === 1 ? "oldest turn was" : `${count(turns)} oldest turns were`} dropped to fit the context.`,
      results && "Older tool results were shortened to fit the context.",
      ended && ENDINGS[ending],
    ];
    this.#note.textContent = notes.filter(Boolean).join(" ");
  }
}
