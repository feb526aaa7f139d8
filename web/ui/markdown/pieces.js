/**
 * Cuts growing Markdown into pieces that can be drawn apart. Parsing and layout both cost as much as a block is long,
 * so a long block is cut too, and its pieces are styled to look like one.
 */

import { markdown } from "./html.js";

/**
 * @import {Token} from "markdown-it"
 *
 * @typedef {object} Cut
 * @property {number} offset where the next piece begins
 * @property {string} lead Markdown to put before it, which opens again the blocks that were cut
 * @property {number[]} reopened for each of those, from the outermost: if it is a list, its item's number
 * @property {string} [inside] the tag of the innermost
 *
 * @typedef {{token: Token, number: number}} Block
 * @typedef {{line: number, within: Block[]}} Place the start of a line, with the blocks that go on across it
 */

export const PIECE_CHARACTERS = 1200;
// A line is cut this far from its end, by when most emphasis, links and formulas have closed.
const MARGIN_CHARACTERS = 200;
const LIST_MARKS = /^(?:[ \t>]*(?:[-+*]|\d+[.)])(?=\s))+/;
const QUOTE_MARKS = /^[ \t>]*/;

/**
 * @param {string} text
 * @param {Cut} last the cut at which `text` begins, with its lead
 * @returns {Cut | undefined}
 */
export function findCut(text, last) {
  const lines = text.split(/(?<=\n|\r(?!\n))/);
  /** @param {number} line */
  const offsetOf = (line) => lines.slice(0, line).join("").length;
  const tokens = markdown.parse(text, {});
  const { places, innermost } = survey(tokens, last.reopened);
  // What a line is may depend on the line after it, which must be whole.
  const [earliest, latest] = [last.lead.split("\n").length, lines.length - 3];
  const sure = places.filter(({ line }) => line >= earliest && line <= latest);
  const excess = text.length - last.lead.length - PIECE_CHARACTERS;
  const place = sure.findLast(({ within }) => excess > 0 || !within.length);
  if (place) return reopen(place.within, offsetOf(place.line), lines);
  if (excess <= 0) return;

  // The lines are few and long.
  const start = innermost.at(-1)?.token.map?.[0] ?? 0;
  const isCode = innermost.at(-1)?.token.tag === "code";
  const from = Math.max(offsetOf(start), last.lead.length) + MARGIN_CHARACTERS;
  if (start >= earliest && from > text.length / 2)
    return reopen(places.find(({ line }) => line === start)?.within ?? [], offsetOf(start), lines);
  const offset = from + wordStart(text.slice(from, -MARGIN_CHARACTERS));
  const isClean = offset > from && !isCode && splitsCleanly(text.slice(offsetOf(start), offset), text.slice(offset));
  if (!isClean && excess < 2 * PIECE_CHARACTERS) return;
  const forced = text.length - MARGIN_CHARACTERS;
  const at = isClean ? offset : forced - Number(/[\udc00-\udfff]/.test(text[forced]));
  const cut = reopen(innermost, at, lines);
  const marks = lines[start].match(LIST_MARKS)?.[0].concat(" ") ?? lines[start].match(QUOTE_MARKS)?.[0] ?? "";
  return { ...cut, lead: cut.lead + marks.replace(/[^\s>]/g, " ") };
}

/**
 * @param {Token[]} tokens
 * @param {number[]} numbers of the lists that the text begins in
 */
function survey(tokens, numbers) {
  /** @type {Place[]} */
  const places = [];
  /** @type {Block[]} */
  const open = [];
  /** @type {Block[]} the last paragraph, table or code, after the blocks that hold it */
  let innermost = [];
  for (const [index, token] of tokens.entries()) {
    if (token.nesting < 0) open.pop();
    if (token.nesting < 0 || token.type === "inline") continue;
    const block = { token, number: (numbers[index] ?? Number(token.attrGet("start") ?? 1)) - 1 };
    if (token.type === "list_item_open") open[open.length - 1].number++;
    const [first, end] = token.map ?? [0, 0];
    const table = open.findIndex((outer) => outer.token.tag === "table");
    const within = open.slice(0, table < 0 ? undefined : table + 1).map((outer) => ({ ...outer }));
    const isInHead = table >= 0 && first <= (open[table].token.map?.[0] ?? 0) + 2;
    if (first > (places.at(-1)?.line ?? -1) && !isInHead) places.push({ line: first, within });
    if (table < 0) innermost = [...within, block];
    if (token.tag === "code")
      for (let line = first + 2; line < end - 1; line++) places.push({ line, within: innermost });
    if (token.nesting > 0) open.push(block);
  }
  return { places, innermost };
}

/**
 * @param {Block[]} within
 * @param {number} offset
 * @param {string[]} lines
 * @returns {Cut}
 */
function reopen(within, offset, lines) {
  /** @type {Map<number, string>} by line, as several blocks may begin on one */
  const leads = new Map();
  for (const { token } of within) {
    const line = token.map?.[0] ?? 0;
    if (token.type === "list_item_open") leads.set(line, `${lines[line].match(LIST_MARKS)?.[0] ?? "-"}\n`);
    if (token.type === "fence") leads.set(line, lines[line]);
    if (token.type === "table_open") leads.set(line, lines.slice(line, line + 2).join(""));
  }
  const reopened = within.map(({ number }) => number);
  return { offset, lead: [...leads.values()].join(""), reopened, inside: within.at(-1)?.token.tag };
}

/**
 * Where the last sentence begins, or else the last word. It is a letter, which can't be taken for a block's mark.
 * @param {string} text
 */
function wordStart(text) {
  const pattern = [/(?<=[.!?] |[。！？\n])\p{L}/gu, /(?<= )\p{L}/gu].find((start) => text.search(start) > 0);
  return (pattern && [...text.matchAll(pattern)].at(-1)?.index) ?? 0;
}

/**
 * @param {string} head
 * @param {string} tail
 */
function splitsCleanly(head, tail) {
  /** @param {string} text */
  const marksIn = (text) =>
    markdown.parseInline(text, {})[0].children?.filter(({ type }) => type !== "text").length ?? 0;
  return marksIn(head) + marksIn(tail) === marksIn(head + tail);
}
