/** A passing message, with at most one thing to do about it. */

import { byId, iconButton, make } from "./dom.js";

export const TOAST_MS = 30_000;

const toast = byId("toast");
let timer = 0;

export function hideToast() {
  if (toast.contains(document.activeElement)) byId("message").focus();
  toast.replaceChildren();
}

/**
 * @param {string} text
 * @param {{label: string, act: () => void}} [action]
 * @returns {HTMLElement | undefined} the action's button
 */
export function showToast(text, action) {
  const button = action && make("button", {}, action.label);
  button?.addEventListener("click", () => {
    hideToast();
    action?.act();
  });
  toast.replaceChildren(make("span", {}, text), button ?? "", iconButton("cross", "Dismiss", hideToast));
  clearTimeout(timer);
  timer = setTimeout(hideToast, TOAST_MS);
  return button;
}
