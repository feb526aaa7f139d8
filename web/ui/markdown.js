/** Draws Markdown, also while it grows: then only its last piece is drawn again. */

import { make } from "./dom.js";
import { copyCode } from "./markdown/code.js";
import { decorateNow, decorateWhenNear } from "./markdown/decorate.js";
import { toBlocks } from "./markdown/html.js";
import { findCut, PIECE_CHARACTERS } from "./markdown/pieces.js";

/** @type {import("./markdown/pieces.js").Cut} */
const START = { offset: 0, lead: "", reopened: [] };

export class MarkdownView {
  /** Where the piece that may still change begins. */
  #cut = START;
  /** @type {Element[] | null} that piece's blocks, while the text grows */
  #openBlocks = null;
  /** Blocks are grouped in sections, so that the browser can skip those that have left the screen. */
  #section = make("div");
  /** @type {string | null} */
  #finished = null;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    element.classList.add("markdown");
    element.addEventListener("click", copyCode);
  }

  /** @param {string} text begins with what the last call was given */
  grow(text) {
    if (this.#openBlocks) for (const block of this.#openBlocks) block.remove();
    else this.#clear();
    const { offset, lead } = this.#cut;
    const open = lead + text.slice(offset);
    const cut = findCut(open, this.#cut);
    if (cut) {
      this.#append(open.slice(0, cut.offset)).forEach(decorateNow);
      this.#cut = { ...cut, offset: offset + cut.offset - lead.length };
      if (cut.inside) this.#section.dataset.cutInside = cut.inside;
      if (cut.inside || this.#section.textContent.length > PIECE_CHARACTERS)
        this.#section = this.element.appendChild(make("div"));
    }
    this.#openBlocks = this.#append(this.#cut.lead + text.slice(this.#cut.offset));
    this.#openBlocks.forEach(decorateNow);
  }

  /** @param {string} text the whole of it, in which a link may be defined after its use */
  finish(text) {
    if (text === this.#finished) return;
    // A reply that was watched as it grew must not flicker at its end.
    const decorate = this.#openBlocks ? decorateNow : decorateWhenNear;
    this.#clear();
    this.#append(text).forEach(decorate);
    this.#finished = text;
  }

  #clear() {
    this.#cut = START;
    this.#openBlocks = this.#finished = null;
    this.#section = make("div");
    this.element.replaceChildren(this.#section);
  }

  /** @param {string} piece begins at the last cut */
  #append(piece) {
    return toBlocks(piece, this.#cut.reopened).map((block) => this.#section.appendChild(block));
  }
}
