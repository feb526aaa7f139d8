/** Named sets of values that fill the settings' fields. */

import { changeSettings, REPLY_DEFAULTS, readSettings } from "../storage/settings.js";
import { byId, make } from "./dom.js";
import { entered, fill, form, storing } from "./settings-fields.js";

/** @import {Preset} from "../storage/settings.js" */

/** @type {Preset[]} */
const BUILT_IN = [
  { name: "Defaults", settings: REPLY_DEFAULTS },
  { name: "Precise", settings: { sampling: { temperature: 0.2 } } },
  { name: "Creative", settings: { sampling: { temperature: 1.1, top_p: 1, min_p: 0.05 } } },
  { name: "Quick, without thinking or tools", settings: { thinking: false, tools: false } },
];

/** @param {string} name */
const presetsBut = (name) => readSettings().presets.filter((preset) => preset.name !== name);

export function showPresets(selected = "") {
  const names = new Set([...BUILT_IN, ...readSettings().presets].map(({ name }) => name));
  const options = [...names].map((name) => make("option", { value: name }, name));
  form.preset.replaceChildren(make("option", { value: "" }, "Choose one to fill in the fields"), ...options);
  form.preset.value = selected;
  offerRemoval();
}

function offerRemoval() {
  byId("remove-preset").hidden = !readSettings().presets.some(({ name }) => name === form.preset.value);
}

function add() {
  const name = form.preset_name.value.trim();
  if (!name) throw new Error("a preset needs a name.");
  if (!form.reportValidity()) return;
  changeSettings({ presets: [...presetsBut(name), { name, settings: entered() }] });
  form.preset_name.value = "";
  showPresets(name);
  form.preset.focus();
}

function remove() {
  changeSettings({ presets: presetsBut(form.preset.value) });
  showPresets();
  form.preset.focus();
}

export function startPresets() {
  form.preset.onchange = () => {
    const preset = [...readSettings().presets, ...BUILT_IN].find(({ name }) => name === form.preset.value);
    fill({ ...entered(), ...preset?.settings });
    offerRemoval();
  };
  form.preset_name.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault(); // it would save the form instead
    storing(add);
  };
  byId("add-preset").onclick = () => storing(add);
  byId("remove-preset").onclick = () => storing(remove);
}
