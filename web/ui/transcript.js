/** Draws the messages of one conversation. */

import { byId, make } from "./dom.js";
import { count } from "./format.js";
import { MarkdownView } from "./markdown.js";
import { cards, ToolCard } from "./tool-card.js";

/** @import {StoredMessage} from "../storage/conversations.js" */

// Drawing more often than this is not seen, and takes time from the model.
const DRAW_MS = 50;

const scroller = byId("scroller");
const transcript = byId("transcript");

const ENDINGS = {
  stop: "",
  tool_calls: "",
  length: "The reply reached its length limit.",
  cancelled: "Stopped.",
  unfinished: "This reply was interrupted.",
};

let following = true;

export function scrollToEnd() {
  following = true;
  scroller.scrollTop = scroller.scrollHeight;
}

// The view follows a running reply until the user scrolls up.
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  following = scrollHeight - scrollTop - clientHeight < 30 || (following && scrollTop >= lastTop);
  lastTop = scrollTop;
});
transcript.addEventListener("click", () => {
  following &&= Boolean(transcript.querySelector('[aria-busy="true"]'));
});
new ResizeObserver(() => following && transcript.firstChild && scrollToEnd()).observe(transcript);

export class MessageView {
  #body = new MarkdownView(make("div"));
  #thought = make("div", { dir: "auto" });
  #thoughtLength = 0;
  #summary = make("summary");
  #details = make("details", { className: "thought quiet", hidden: true }, this.#summary, this.#thought);
  #note = make("p", { className: "note quiet" });
  #timer = 0;

  /**
   * @param {StoredMessage} message
   * @param {boolean} streaming
   */
  constructor(message, streaming = false) {
    this.message = message;
    this.article = make("article", { className: message.role, ariaBusy: String(streaming) });
    this.article.ariaLabel = message.role === "user" ? "You" : "Assistant";
    transcript.append(this.article);
    if (message.role === "user") {
      Object.assign(this.article, { dir: "auto", textContent: message.content });
      return;
    }
    this.article.append(this.#details, this.#body.element);
    transcript.append(this.#note);
    if (streaming) return;
    this.complete();
    this.finish();
  }

  /** Call it whenever the message has grown. */
  update() {
    this.#timer ||= setTimeout(() => this.#draw(false), DRAW_MS);
  }

  /** @param {string} text shown until the reply grows */
  showActivity(text) {
    if (this.#timer) this.#draw(false);
    this.#note.textContent = text;
  }

  /** Draws the whole message with its calls. It stays busy while they run. */
  complete() {
    this.#draw(true);
    this.article.append(...this.message.tool_calls.map((call) => new ToolCard(call).element));
  }

  finish() {
    if (!this.message.ending) this.#draw(true);
    for (const { id } of this.message.tool_calls) cards.get(id)?.settle();
    this.article.ariaBusy = "false";
  }

  /** @param {boolean} ended */
  #draw(ended) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const { content, reasoning, trimmed, ending = "unfinished" } = this.message;
    this.#details.hidden = !reasoning.trim();
    this.#summary.textContent = ended || content ? "Thought" : `Thinking… ${reasoning.slice(-80).replace(/\s+/g, " ")}`;
    if (ended) this.#thought.textContent = reasoning.trim();
    else this.#thought.append(reasoning.slice(this.#thoughtLength));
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

/** @param {StoredMessage[]} messages */
export function showMessages(messages) {
  transcript.replaceChildren();
  cards.clear();
  for (const message of messages) {
    if (message.role === "tool") cards.get(message.tool_call_id)?.showResult(message);
    else new MessageView(message);
  }
  scrollToEnd();
}
