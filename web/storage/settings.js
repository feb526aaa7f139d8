/** The user's settings, in localStorage. */

const KEY = "tabmind-settings";

/**
 * @typedef {{device?: string | null, context?: number | null}} Wishes
 * @typedef {{url: string, token: string, ask: boolean}} McpServer
 * @typedef {object} Settings
 * @property {number} format
 * @property {string | null} model the one to load on the next visit
 * @property {Record<string, Wishes>} wishes by model
 * @property {Record<string, number | string[]>} sampling only what differs from the model's defaults
 * @property {string} systemPrompt
 * @property {boolean} thinking
 * @property {number | null} thinkingBudget
 * @property {{kind: "" | "json_schema" | "regex" | "grammar", text: string}} replyForm
 * @property {boolean} tools
 * @property {string} toolSource the user's own tools, in Python
 * @property {McpServer[]} servers
 */

/** @type {Settings} */
const DEFAULTS = {
  format: 1,
  model: null,
  wishes: {},
  sampling: {},
  systemPrompt: "",
  thinking: true,
  thinkingBudget: null,
  replyForm: { kind: "", text: "" },
  tools: true,
  toolSource: "",
  servers: [],
};

/** @returns {Settings} */
export function readSettings() {
  return { ...DEFAULTS, ...JSON.parse(localStorage.getItem(KEY) ?? "{}") };
}

/** @param {Partial<Settings>} changes */
export function changeSettings(changes) {
  localStorage.setItem(KEY, JSON.stringify({ ...readSettings(), ...changes }));
}
