/** The settings dialog. */

import { changeSettings, readSettings } from "../storage/settings.js";
import { byId, find, make } from "./dom.js";
import { on } from "./mind.js";

/** @import {McpServer} from "../storage/settings.js" */

const dialog = find("settings", HTMLDialogElement);
const form = find("settings-form", HTMLFormElement);
const samplingInputs = [...byId("sampling").querySelectorAll("input")];
/** @type {Set<() => McpServer>} */
const serverRows = new Set();

/** @param {McpServer} server */
function addServerRow(server) {
  const url = make("input", { type: "url", pattern: "https?://.+", required: true, value: server.url });
  const token = make("input", { type: "password", autocomplete: "off", value: server.token });
  const ask = make("input", { type: "checkbox", checked: server.ask });
  const remove = make("button", { type: "button" }, "Remove");
  const row = make(
    "fieldset",
    {},
    make("label", {}, "Server URL", url),
    make("label", {}, "Bearer token, if it needs one", token),
    make("label", { className: "switch" }, ask, "Ask before each call"),
    remove,
  );
  const read = () => ({ url: url.value, token: token.value.trim(), ask: ask.checked });
  remove.onclick = () => {
    serverRows.delete(read);
    row.remove();
  };
  serverRows.add(read);
  byId("servers").append(row);
}

function open() {
  const settings = readSettings();
  for (const input of samplingInputs) input.value = String(settings.sampling[input.name] ?? "");
  form.stop.value = [settings.sampling.stop ?? []].flat().join("\n");
  form.system_prompt.value = settings.systemPrompt;
  form.thinking.checked = settings.thinking;
  form.thinking_budget.value = settings.thinkingBudget ?? "";
  form.tools.checked = settings.tools;
  form.tool_source.value = settings.toolSource;
  form.form_kind.value = settings.replyForm.kind;
  form.form_text.value = settings.replyForm.text;
  serverRows.clear();
  byId("servers").replaceChildren();
  settings.servers.forEach(addServerRow);
  dialog.showModal();
}

/** @param {SubmitEvent} event */
function save(event) {
  event.preventDefault();
  const filled = samplingInputs.filter((input) => input.value).map((input) => [input.name, input.valueAsNumber]);
  const stop = form.stop.value.split("\n").filter(Boolean);
  changeSettings({
    sampling: { ...Object.fromEntries(filled), ...(stop.length ? { stop } : {}) },
    systemPrompt: form.system_prompt.value.toWellFormed(),
    thinking: form.thinking.checked,
    thinkingBudget: form.thinking_budget.value ? form.thinking_budget.valueAsNumber : null,
    replyForm: { kind: form.form_kind.value, text: form.form_text.value },
    tools: form.tools.checked,
    toolSource: form.tool_source.value,
    servers: [...serverRows].map((read) => read()),
  });
  dialog.close();
}

export function startSettings() {
  byId("open-settings").onclick = open;
  byId("close-settings").onclick = () => dialog.close();
  byId("add-server").onclick = () => addServerRow({ url: "", token: "", ask: true });
  form.onsubmit = save;
  on("Loaded", ({ defaults }) => {
    for (const input of samplingInputs) input.placeholder = String(defaults[input.name] ?? "");
  });
}
