/** The user's settings, in localStorage. */

const KEY = "tabmind-settings";

/**
 * @typedef {{device?: string | null, context?: number | null}} Wishes
 * @typedef {object} Settings
 * @property {number} format
 * @property {string | null} model the one to load on the next visit
 * @property {Record<string, Wishes>} wishes by model
 * @property {Record<string, number | string[]>} sampling only what differs from the model's defaults
 * @property {string} systemPrompt
 * @property {boolean} thinking
 */

/** @returns {Settings} */
export function readSettings() {
  const defaults = { format: 1, model: null, wishes: {}, sampling: {}, systemPrompt: "", thinking: true };
  return { ...defaults, ...JSON.parse(localStorage.getItem(KEY) ?? "{}") };
}

/** @param {Partial<Settings>} changes */
export function changeSettings(changes) {
  localStorage.setItem(KEY, JSON.stringify({ ...readSettings(), ...changes }));
}
