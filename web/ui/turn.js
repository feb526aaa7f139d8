/** One side's turn, a question or all the steps of a reply, with the buttons under it. */

import { drawPassages } from "./attachments.js";
import { announce, icon, iconButton, make, showProblem } from "./dom.js";
import { QuestionView } from "./question-view.js";
import { ReplyView } from "./reply-view.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/**
 * @typedef {object} Actions
 * @property {(question: StoredMessage, text: string) => boolean} edit
 * @property {(reply: StoredMessage) => void} regenerate
 * @property {(message: StoredMessage) => void} switchTo
 */

const COPIED_MS = 1500;

export class Turn {
  element = make("div");
  /** @type {StoredMessage[]} */
  #drawn = [];
  /** @type {QuestionView | ReplyView | undefined} */
  view;
  #footer = make("div");
  #footerKey = "";

  /**
   * @param {StoredMessage} first
   * @param {Actions} actions
   */
  constructor(first, actions) {
    this.first = first;
    this.actions = actions;
  }

  /**
   * Draws only what is new.
   * @param {StoredMessage[]} messages
   * @param {StoredMessage[]} siblings of the first
   * @param {StoredMessage["passages"]} passages what a reply drew on
   */
  draw(messages, siblings, passages) {
    if (!this.#drawn.length || this.#drawn.some((message, index) => message !== messages[index])) {
      this.#drawn = [];
      this.element.className = `turn ${this.first.role === "user" ? "question" : "reply"}`;
      this.element.replaceChildren(this.#footer);
    }
    for (const message of messages.slice(this.#drawn.length)) {
      if (message.role !== "tool") {
        this.view = message.role === "user" ? new QuestionView(message) : new ReplyView(message);
        this.#footer.before(this.view.element);
      } else if (this.view instanceof ReplyView) this.view.cards.get(message.tool_call_id)?.showResult(message);
    }
    this.#drawn = messages;
    const key = JSON.stringify([siblings.indexOf(this.first), siblings.length, passages]);
    if (key === this.#footerKey) return;
    this.#footerKey = key;
    const buttons = make(
      "div",
      { className: "controls" },
      this.#arrows(siblings),
      this.#copyButton(),
      this.#redoButton(),
    );
    this.#footer.replaceChildren(passages?.length ? drawPassages(passages) : "", buttons);
  }

  edit() {
    if (!(this.view instanceof QuestionView)) return;
    this.view.edit(
      (text) => this.actions.edit(this.first, text),
      () => this.focus("Edit"),
    );
  }

  /** @param {string} label of one of its buttons */
  focus(label) {
    for (const button of this.#footer.querySelectorAll("button")) if (button.ariaLabel === label) button.focus();
  }

  #redoButton() {
    const button =
      this.first.role === "user"
        ? iconButton("pencil", "Edit", () => this.edit())
        : iconButton("again", "Regenerate", () => this.actions.regenerate(this.first));
    button.classList.add("when-idle");
    return button;
  }

  #copyButton() {
    const button = iconButton("copy", this.first.role === "user" ? "Copy question" : "Copy reply", async () => {
      const texts = this.#drawn.flatMap(({ role, content }) => (role !== "tool" && content ? [content] : []));
      try {
        await navigator.clipboard.writeText(texts.join("\n\n"));
      } catch (error) {
        return showProblem(`The browser did not allow copying (${error}).`);
      }
      announce("Copied.");
      button.replaceChildren(icon("check"));
      setTimeout(() => button.replaceChildren(icon("copy")), COPIED_MS);
    });
    return button;
  }

  /** @param {StoredMessage[]} siblings */
  #arrows(siblings) {
    if (siblings.length < 2) return "";
    const place = siblings.indexOf(this.first);
    /** @type {(name: string, label: string, to: StoredMessage | undefined) => HTMLElement} */
    const arrow = (name, label, to) =>
      // Not `disabled`, which would drop the focus at either end.
      Object.assign(
        iconButton(name, label, () => to && this.actions.switchTo(to)),
        { ariaDisabled: String(!to) },
      );
    return make(
      "span",
      { className: "branches when-idle", role: "group", ariaLabel: `Branch ${place + 1} of ${siblings.length}` },
      arrow("left", "Previous branch", siblings[place - 1]),
      `${place + 1} / ${siblings.length}`,
      arrow("right", "Next branch", siblings[place + 1]),
    );
  }
}
