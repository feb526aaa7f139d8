/** The user's settings, in localStorage, and how a chat's own settings lie over them. */

import { allOf, count, flag, listOf, number, orNull, recordOf, someOf, text, when } from "./readers.js";

const KEY = "tabmind-settings";

/**
 * @typedef {{device?: string | null, context?: number | null}} Wishes
 * @typedef {{url: string, token: string, ask: boolean}} McpServer
 * @typedef {Record<string, number | string[] | null>} Sampling null is the model's default
 *
 * @typedef {object} ReplySettings
 * @property {Sampling} sampling only what differs from the model's defaults
 * @property {string} systemPrompt
 * @property {boolean} thinking
 * @property {number | null} thinkingBudget
 * @property {{kind: "" | "json_schema" | "regex" | "grammar", text: string}} replyForm
 * @property {boolean} tools
 * @property {number | null} context the most tokens that a chat uses
 *
 * @typedef {Partial<ReplySettings>} Overrides what a chat or a preset sets for itself
 * @typedef {{name: string, settings: Overrides}} Preset
 *
 * @typedef {object} DeviceSettings
 * @property {number} format
 * @property {string | null} model the one to load on the next visit
 * @property {Record<string, Wishes>} wishes by model
 * @property {string} toolSource the user's own tools, in Python
 * @property {McpServer[]} servers
 * @property {Preset[]} presets
 *
 * @typedef {ReplySettings & DeviceSettings} Settings
 */

/** @type {ReplySettings} */
export const REPLY_DEFAULTS = {
  sampling: {},
  systemPrompt: "",
  thinking: true,
  thinkingBudget: null,
  replyForm: { kind: "", text: "" },
  tools: true,
  context: null,
};

/** @type {DeviceSettings} */
const DEVICE_DEFAULTS = { format: 1, model: null, wishes: {}, toolSource: "", servers: [], presets: [] };

// Ranges are the mind's to check, which names the setting that is out of its range.
const replyReaders = {
  sampling: someOf({
    temperature: number,
    top_p: number,
    top_k: count,
    min_p: number,
    repetition_penalty: number,
    penalty_window: count,
    presence_penalty: number,
    frequency_penalty: number,
    seed: count,
    max_tokens: count,
    stop: orNull(listOf(text)),
  }),
  systemPrompt: text,
  thinking: flag,
  thinkingBudget: count,
  replyForm: allOf({ kind: when((kind) => ["", "json_schema", "regex", "grammar"].includes(kind)), text }),
  tools: flag,
  context: count,
};

const soundSettings = someOf({
  ...replyReaders,
  model: text,
  wishes: recordOf(() => someOf({ device: orNull(text), context: count })),
  toolSource: text,
  servers: listOf(allOf({ url: text, token: text, ask: flag })),
  presets: listOf(allOf({ name: text, settings: someOf(replyReaders) })),
});

/** @returns {object} */
function stored() {
  try {
    const fields = JSON.parse(localStorage.getItem(KEY) ?? "{}");
    return fields?.constructor === Object ? fields : {};
  } catch {
    return {};
  }
}

/** @returns {Settings} with the default in place of each value that is damaged */
export function readSettings() {
  return { ...REPLY_DEFAULTS, ...DEVICE_DEFAULTS, .../** @type {Partial<Settings>} */ (soundSettings(stored())) };
}

/** @param {Partial<Settings>} changes */
export function changeSettings(changes) {
  // What a newer version has stored from another tab stays.
  localStorage.setItem(KEY, JSON.stringify({ ...stored(), ...readSettings(), ...changes }));
}

/**
 * What may be exported or imported: never servers, tokens or code.
 * @param {unknown} overrides
 * @returns {Overrides}
 */
export const portable = (overrides) => someOf(replyReaders)(overrides) ?? {};

/**
 * @param {Overrides} [overrides]
 * @param {Settings} [settings]
 * @returns {Settings}
 */
export function withOverrides(overrides, settings = readSettings()) {
  const own = portable(overrides);
  return { ...settings, ...own, sampling: { ...settings.sampling, ...own.sampling } };
}

/**
 * The least that a chat must store to get `wanted`, so that it follows the global settings in all else.
 * @param {ReplySettings} wanted
 * @param {ReplySettings} [settings]
 * @returns {Overrides}
 */
export function overridesFor({ sampling, ...wanted }, settings = readSettings()) {
  /** @type {(own: object, base: Record<string, unknown>) => [string, any][]} */
  const changed = (own, base) =>
    Object.entries(own).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(base[name] ?? null));
  const cleared = Object.fromEntries(Object.keys(settings.sampling).map((name) => [name, null]));
  const ownSampling = changed({ ...cleared, ...sampling }, settings.sampling);
  return {
    ...Object.fromEntries(changed(wanted, settings)),
    ...(ownSampling.length ? { sampling: Object.fromEntries(ownSampling) } : {}),
  };
}

/**
 * Every field of the reply command but `messages`.
 * @param {Overrides} [overrides]
 */
export function replyFields(overrides) {
  const { sampling, systemPrompt, thinking, thinkingBudget, replyForm, tools, context, toolSource, servers } =
    withOverrides(overrides);
  return {
    sampling,
    options: { thinking, thinking_budget: thinkingBudget ?? undefined, context: context || undefined },
    form: replyForm,
    system_prompt: systemPrompt,
    tools: tools ? { source: toolSource, servers } : null,
  };
}
