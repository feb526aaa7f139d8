/** Draws the messages of one conversation. */

import { byId, make } from "./dom.js";
import { count } from "./format.js";
import { MarkdownView } from "./markdown.js";

/** @import {StoredMessage} from "../storage/conversations.js" */

// Drawing more often than this is not seen, and takes time from the model.
const DRAW_MS = 50;

const scroller = byId("scroller");
const transcript = byId("transcript");

const ENDINGS = {
  stop: "",
  length: "The reply reached its length limit.",
  cancelled: "Stopped.",
  unfinished: "This reply was interrupted.",
};

export function scrollToEnd() {
  scroller.scrollTop = scroller.scrollHeight;
}

export class MessageView {
  #body = new MarkdownView(make("div"));
  #thought = make("div", { dir: "auto" });
  #details = make("details", { className: "quiet", hidden: true }, make("summary", {}, "Thinking"), this.#thought);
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
    if (!streaming) this.finish();
  }

  /** Call it whenever the message has grown. */
  update() {
    this.#timer ||= setTimeout(() => this.#draw(false), DRAW_MS);
  }

  /** @param {string} text shown until the reply grows */
  showActivity(text) {
    this.#note.textContent = text;
  }

  finish() {
    this.#draw(true);
    this.article.ariaBusy = "false";
  }

  /** @param {boolean} ended */
  #draw(ended) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const live = this.article.ariaBusy === "true";
    const following = live && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
    const { content, reasoning, droppedTurns = 0, ending = "unfinished" } = this.message;
    this.#details.hidden = !reasoning.trim();
    this.#thought.append(reasoning.slice(this.#thought.textContent.length));
    if (ended) this.#body.finish(content);
    else this.#body.grow(content);
    const turns = droppedTurns === 1 ? "oldest turn was" : `${count(droppedTurns)} oldest turns were`;
    const notes = [droppedTurns && `The ${turns} dropped to fit the context.`, ended && ENDINGS[ending]];
    this.#note.textContent = notes.filter(Boolean).join(" ");
    if (following) scrollToEnd();
  }
}

/** @param {StoredMessage[]} messages */
export function showMessages(messages) {
  transcript.replaceChildren();
  for (const message of messages) new MessageView(message);
  scrollToEnd();
}
