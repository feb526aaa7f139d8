/** Draws Markdown that keeps growing, redrawing only its last blocks. */

import MarkdownIt from "../vendor/markdown-it.js";

// A model's text may carry no HTML, and an image would tell its host what was read.
const markdown = new MarkdownIt({ html: false, breaks: true }).disable("image");

/** @param {string} text */
function toNodes(text) {
  const template = document.createElement("template");
  template.innerHTML = markdown.render(text);
  for (const link of template.content.querySelectorAll("a"))
    Object.assign(link, { target: "_blank", rel: "noreferrer" });
  for (const block of template.content.children) block.setAttribute("dir", "auto");
  return [...template.content.childNodes];
}

export class MarkdownView {
  #settledLength = 0;
  /** @type {ChildNode[]} */
  #openNodes = [];

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
  }

  /** @param {string} text begins with what the last call was given */
  grow(text) {
    const open = text.slice(this.#settledLength);
    const starts = markdown.parse(open, {}).flatMap((token) => (token.level === 0 && token.map ? [token.map[0]] : []));
    // The last block may yet turn out to continue the one before it.
    const lines = open.split(/(?<=\n|\r(?!\n))/).slice(0, starts.at(-2) ?? 0);
    const settled = lines.join("");
    for (const node of this.#openNodes) node.remove();
    this.#openNodes = toNodes(open.slice(settled.length));
    this.element.append(...(settled ? toNodes(settled) : []), ...this.#openNodes);
    this.#settledLength += settled.length;
  }

  /** @param {string} text the whole of it, in which a link may be defined after its use */
  finish(text) {
    this.element.replaceChildren(...toNodes(text));
  }
}
