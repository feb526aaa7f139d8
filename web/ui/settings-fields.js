/** The fields of the settings that a chat or a preset can hold. */

import { byId, find } from "./dom.js";

/** @import {ReplySettings} from "../storage/settings.js" */

export const form = find("settings-form", HTMLFormElement);
const samplingInputs = [...byId("sampling").querySelectorAll("input")];

/** @param {HTMLInputElement} input */
const numberIn = (input) => (input.value ? input.valueAsNumber : null);

/** @param {ReplySettings} settings */
export function fill(settings) {
  for (const input of samplingInputs) input.value = String(settings.sampling[input.name] ?? "");
  form.stop.value = [settings.sampling.stop ?? []].flat().join("\n");
  form.system_prompt.value = settings.systemPrompt;
  form.thinking.checked = settings.thinking;
  form.thinking_budget.value = settings.thinkingBudget ?? "";
  form.context_size.value = settings.context ?? "";
  form.tools.checked = settings.tools;
  form.form_kind.value = settings.replyForm.kind;
  form.form_text.value = settings.replyForm.text;
}

/** @returns {ReplySettings} */
export function entered() {
  const filled = samplingInputs.filter((input) => input.value).map((input) => [input.name, input.valueAsNumber]);
  const stop = form.stop.value.split("\n").filter(Boolean);
  return {
    sampling: { ...Object.fromEntries(filled), ...(stop.length ? { stop } : {}) },
    systemPrompt: form.system_prompt.value.toWellFormed(),
    thinking: form.thinking.checked,
    thinkingBudget: numberIn(form.thinking_budget),
    replyForm: { kind: form.form_kind.value, text: form.form_text.value },
    tools: form.tools.checked,
    context: numberIn(form.context_size),
  };
}

/** @param {Record<string, unknown>} defaults the model's own sampling */
export function showDefaults(defaults) {
  for (const input of samplingInputs) input.placeholder = String(defaults[input.name] ?? "");
}

/** @param {() => unknown} store if it fails, what was entered stays on screen */
export async function storing(store) {
  byId("settings-problem").textContent = "";
  try {
    await store();
  } catch (error) {
    byId("settings-problem").textContent = `Not saved: ${error instanceof Error ? error.message : error}`;
  }
}
