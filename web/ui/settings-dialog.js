/** The settings dialog. */

import { changeSettings, readSettings } from "../storage/settings.js";
import { byId, find } from "./dom.js";
import { on } from "./mind.js";

const dialog = find("settings", HTMLDialogElement);
const form = find("settings-form", HTMLFormElement);
const numbers = [...form.querySelectorAll("input")].filter((input) => input.type === "number");

function open() {
  const { sampling, systemPrompt, thinking } = readSettings();
  for (const input of numbers) input.value = String(sampling[input.name] ?? "");
  form.stop.value = [sampling.stop ?? []].flat().join("\n");
  form.system_prompt.value = systemPrompt;
  form.thinking.checked = thinking;
  dialog.showModal();
}

/** @param {SubmitEvent} event */
function save(event) {
  event.preventDefault();
  const filled = numbers.filter((input) => input.value).map((input) => [input.name, input.valueAsNumber]);
  const stop = form.stop.value.split("\n").filter(Boolean);
  changeSettings({
    sampling: { ...Object.fromEntries(filled), ...(stop.length ? { stop } : {}) },
    systemPrompt: form.system_prompt.value,
    thinking: form.thinking.checked,
  });
  dialog.close();
}

export function startSettings() {
  byId("open-settings").onclick = open;
  byId("close-settings").onclick = () => dialog.close();
  form.onsubmit = save;
  on("Loaded", ({ defaults }) => {
    for (const input of numbers) input.placeholder = String(defaults[input.name] ?? "");
  });
}
