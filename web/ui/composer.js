/** The message box and its buttons. */

import { byId, find } from "./dom.js";

const box = find("message", HTMLTextAreaElement);
const form = find("composer", HTMLFormElement);

function fitHeight() {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

/** @param {boolean} replying */
export function showReplying(replying) {
  const hadFocus = form.contains(document.activeElement);
  byId("send").hidden = replying;
  byId("stop").hidden = !replying;
  if (hadFocus) box.focus();
}

/** @param {string} text goes before whatever has been typed since */
export function giveBack(text) {
  box.value = [text, box.value].filter(Boolean).join("\n\n");
  fitHeight();
}

/**
 * @param {(text: string) => boolean} send says whether it took the text
 * @param {() => void} stop
 */
export function startComposer(send, stop) {
  form.onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim() && send(box.value.toWellFormed())) box.value = "";
    fitHeight();
  };
  box.oninput = fitHeight;
  box.onkeydown = (event) => {
    // Safari ends a composition before its Enter arrives, and marks that key with 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    byId("send").click();
  };
  byId("stop").onclick = stop;
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing && !document.querySelector("dialog[open]")) stop();
  });
}
