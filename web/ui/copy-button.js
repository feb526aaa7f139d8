const SHOWN_MS = 1500;

/**
 * Copies, and says on the button for a moment how that went.
 * @param {HTMLElement} button
 * @param {string} text
 */
export async function copyFrom(button, text) {
  button.dataset.label ??= button.textContent;
  button.ariaLive = "polite";
  button.textContent = await navigator.clipboard.writeText(text).then(
    () => "Copied",
    () => "The browser refused",
  );
  setTimeout(() => button.replaceChildren(button.dataset.label ?? ""), SHOWN_MS);
}
