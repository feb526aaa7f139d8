/** Finds TeX between $…$, $$…$$, \(…\) and \[…\], and leaves prices and shell variables alone. */

/** @import {MarkdownIt, StateBlock, StateInline} from "markdown-it" */

// No formula may hold its own opening mark, so a text full of unclosed ones is still read in linear time.
const INLINE = [
  { type: "display_math", pattern: /\$\$((?:[^$\\`]|\\.){1,10000})\$\$/sy },
  { type: "math", pattern: /\\\(((?:[^\\]|\\[^()]){1,10000})\\\)/y },
  // Brackets around plain words or a number are only escaped.
  { type: "display_math", pattern: /\\\[(?![\p{L}\d,.]+(?: [\p{L}\d,.]+)*\\\])((?:[^\\]|\\[^[\]]){1,10000})\\\]/uy },
  {
    type: "math",
    pattern: /(?<![\w$])\$(?!\s)((?:[^$\\`\n]|\\.){1,1000})(?<![\s(*/-](?<![\^_]\*|[\^_]-))\$(?![\dA-Z{(_$])/y,
  },
  // With spaces inside the marks, it must look like maths.
  {
    type: "math",
    pattern: /(?<![\w$]|\d )\$ (?=[a-zA-Z] \$|[^$\n]{0,1000}[\\^_=])((?:[^$\\`\n]|\\.){1,1000}) \$(?! ?\d)/y,
  },
];
const BLOCK_CLOSERS = new Map([
  ["$$", "$$"],
  ["\\[", "\\]"],
]);

/**
 * @param {StateInline} state
 * @param {boolean} silent
 */
function inlineMath(state, silent) {
  if (!"$\\".includes(state.src[state.pos])) return false;
  for (const { type, pattern } of INLINE) {
    pattern.lastIndex = state.pos;
    const match = pattern.exec(state.src);
    if (!match || pattern.lastIndex > state.posMax) continue;
    if (!silent) state.push(type, "", 0).content = match[1];
    state.pos = pattern.lastIndex;
    return true;
  }
  return false;
}

/**
 * A formula of several lines, some of which may look like lists or headings.
 * @param {StateBlock} state
 * @param {number} first
 * @param {number} end
 * @param {boolean} silent
 */
function blockMath(state, first, end, silent) {
  /** @param {number} line */
  const textOf = (line) => state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line]).trimEnd();
  const opener = textOf(first).slice(0, 2);
  const closer = BLOCK_CLOSERS.get(opener);
  const lines = [textOf(first).slice(2)];
  if (!closer || lines[0].includes(closer) || state.sCount[first] - state.blkIndent >= 4) return false;
  let isClosed = false;
  for (let line = first + 1; line < end && !isClosed; line++) {
    const text = textOf(line);
    isClosed = text.endsWith(closer) && text.indexOf(closer) === text.length - 2;
    if (!isClosed && (!text || text.startsWith(opener) || text.includes(closer))) break;
    lines.push(isClosed ? text.slice(0, -2) : text);
  }
  // An opening mark alone on its line begins a formula that may still be growing.
  if (!isClosed && (lines[0] || first + lines.length < end)) return false;
  if (silent) return true;
  state.line = first + lines.length;
  Object.assign(state.push("display_math", "", 0), { content: lines.join("\n"), map: [first, state.line] });
  return true;
}

/** @param {MarkdownIt} markdown */
export function mathRules(markdown) {
  markdown.inline.ruler.before("escape", "math", inlineMath);
  markdown.block.ruler.before("table", "math", blockMath, { alt: ["paragraph", "blockquote", "list"] });
}
