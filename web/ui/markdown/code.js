/** The copy button of a code block. */

import { copyFrom } from "../copy-button.js";

/** @param {MouseEvent} event a click anywhere in a reply */
export function copyCode({ target }) {
  if (!(target instanceof HTMLElement && target.matches(".copy-code"))) return;
  const blocks = [...(target.closest(".markdown")?.querySelectorAll(".code-block") ?? [])];
  // While a reply grows, a long block is drawn in pieces.
  const following = blocks.slice(blocks.findIndex((block) => block.contains(target)));
  const end = following.findIndex((block, index) => index > 0 && !block.matches(".continued"));
  const pieces = following.slice(0, end < 0 ? undefined : end).map((block) => block.querySelector("code")?.textContent);
  // Pasted into a terminal, a last line break would run the command.
  copyFrom(target, pieces.join("").replace(/\n$/, ""));
}
