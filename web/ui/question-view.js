/** Draws what the user sent, and the box in which it is edited. */

import { drawAttachments } from "./attachments.js";
import { fitHeight, make, onEnterAndEscape } from "./dom.js";

/** @import {StoredMessage} from "../storage/conversations.js" */

export class QuestionView {
  element = make("div");

  /** @param {StoredMessage} message */
  constructor(message) {
    this.message = message;
    this.#draw();
  }

  #draw() {
    const { content, attachments } = this.message;
    const article = make("article", { className: "user", ariaLabel: "You" }, content);
    // A long one scrolls by itself, which the keyboard must be able to do too.
    if (content.length > 1000 || content.split("\n", 13).length > 12) {
      article.classList.add("long");
      article.tabIndex = 0;
    }
    this.element.replaceChildren(attachments?.length ? drawAttachments(attachments) : "", article);
  }

  /**
   * @param {(text: string) => boolean} submit says whether it took the text
   * @param {() => void} onCancel
   */
  edit(submit, onCancel) {
    const box = make("textarea", { ariaLabel: "Your edited text", value: this.message.content, rows: 1 });
    const cancel = make("button", { type: "button" }, "Cancel");
    const hint = make("span", { className: "quiet" }, "The earlier version stays, as a branch.");
    const row = make("div", { className: "actions" }, hint, cancel, make("button", { className: "primary" }, "Submit"));
    const form = make("form", { className: "editor" }, box, row);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (box.value.trim() && submit(box.value)) this.#draw();
    };
    cancel.onclick = () => {
      this.#draw();
      onCancel();
    };
    box.oninput = () => fitHeight(box);
    onEnterAndEscape(
      box,
      () => form.requestSubmit(),
      () => cancel.click(),
    );
    this.element.querySelector("article")?.replaceWith(form);
    fitHeight(box);
    box.focus();
  }
}
