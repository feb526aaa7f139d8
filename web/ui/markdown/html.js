/**
 * Markdown as elements. Every tag comes from markdown-it or from here, and all text is escaped: a model's text may
 * carry no HTML, and an image would tell its host what was read.
 */

import MarkdownIt from "../../vendor/markdown-it.js";
import { mathRules } from "./math-syntax.js";

export const markdown = new MarkdownIt({ html: false, breaks: true, linkify: true }).use(mathRules);
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // or "main.py" would be a link
markdown.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

// It is the only way to break a line in a table's cell.
markdown.inline.ruler.push("br", (state, silent) => {
  const tag = /^<br ?\/?>/.exec(state.src.slice(state.pos, Math.min(state.pos + 6, state.posMax)));
  if (!tag) return false;
  if (!silent) state.push("hardbreak", "br", 0);
  state.pos += tag[0].length;
  return true;
});

const { renderer } = markdown;
const { escapeHtml } = markdown.utils;

/** @typedef {import("markdown-it").Token} Token */

/** @param {Token} token */
const continued = (token) => (token.attrGet("class") ? " continued" : "");

/** @param {Token} token */
function codeBlock(token) {
  const language = escapeHtml(token.info.trim().split(/\s/)[0].slice(0, 30));
  const button = '<button class="plain copy-code" type="button" aria-label="Copy code">Copy</button>';
  const caption = continued(token) ? "" : `<div class="code-caption"><span>${language}</span>${button}</div>`;
  const code = `<code${language && ` data-language="${language}"`}>${escapeHtml(token.content)}</code>`;
  return `<div class="code-block${continued(token)}" dir="ltr">${caption}<pre tabindex="0">${code}</pre></div>`;
}

/** @param {Token} token */
function cell(token) {
  // The Content-Security-Policy allows no style attribute.
  const side = String(token.attrGet("style") ?? "").replace("text-align:", "");
  return `<${token.tag}${side && ` class="to-${side}"`}>`;
}

/** @param {Token} token */
const link = (token, target = "href") =>
  `<a href="${escapeHtml(String(token.attrGet(target)))}" target="_blank" rel="noreferrer">`;

/** @type {Record<string, (token: Token) => string>} */
const HTML = {
  fence: codeBlock,
  code_block: codeBlock,
  code_inline: ({ content }) => `<code dir="ltr">${escapeHtml(content)}</code>`,
  table_open: (token) => `<div class="table${continued(token)}" tabindex="0"><table>`,
  table_close: () => "</table></div>",
  th_open: cell,
  td_open: cell,
  link_open: link,
  image: (token) => `${link(token, "src")}Image: ${escapeHtml(token.content || String(token.attrGet("src")))}</a>`,
  math: ({ content }) => `<span class="math" dir="ltr" data-tex>${escapeHtml(content)}</span>`,
  display_math: ({ content, block }) => {
    const tag = block ? "div" : "span";
    return `<${tag} class="math display" dir="ltr" tabindex="0" data-tex>${escapeHtml(content)}</${tag}>`;
  },
};
for (const [type, html] of Object.entries(HTML)) renderer.rules[type] = (tokens, index) => html(tokens[index]);

/**
 * @param {string} text
 * @param {number[]} reopened see `Cut`
 * @returns {Element[]}
 */
export function toBlocks(text, reopened) {
  const tokens = markdown.parse(text, {});
  for (const [index, token] of tokens.slice(0, reopened.length).entries()) {
    token.attrSet("class", "continued");
    if (token.type === "ordered_list_open") token.attrSet("start", String(reopened[index]));
  }
  const holder = document.createElement("div");
  holder.innerHTML = renderer.render(tokens, markdown.options, {});
  const blocks = [...holder.children];
  for (const block of blocks) if (!block.hasAttribute("dir")) block.setAttribute("dir", "auto");
  return blocks;
}
