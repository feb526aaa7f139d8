/** The settings dialog: its pages, and whether a change is for all chats or for the open one. */

import { changeSettings, overridesFor, portable, readSettings, withOverrides } from "../storage/settings.js";
import { showDiagnostics, startDiagnostics } from "./diagnostics-page.js";
import { byId, find } from "./dom.js";
import { on } from "./mind.js";
import { entered, fill, form, showDefaults, storing } from "./settings-fields.js";
import { showPresets, startPresets } from "./settings-presets.js";
import { addServerRow, enteredServers, showServers } from "./settings-servers.js";
import { showStorage, startStorage } from "./storage-page.js";

/**
 * @import {Overrides} from "../storage/settings.js"
 * @typedef {{read(): Overrides | undefined, write(overrides: Overrides): Promise<void>}} Chat the open one
 */

const dialog = find("settings", HTMLDialogElement);
const pageButtons = [...byId("settings-pages").querySelectorAll("button")];

/** @param {string} id */
function showPage(id) {
  for (const button of pageButtons) {
    button.ariaPressed = String(button.value === id);
    byId(button.value).hidden = button.value !== id;
  }
  if (id === "storage-page") showStorage();
  if (id === "diagnostics-page") showDiagnostics();
}

/** @param {Chat} chat */
export function startSettings(chat) {
  const isForChat = () => form.scope.value === "chat";
  const hasOwn = () => Object.keys(portable(chat.read())).length > 0;
  /** What the fields were filled with. */
  let shown = entered();

  /** @param {Overrides} edits not saved yet */
  function show(edits = {}) {
    const settings = withOverrides(isForChat() ? chat.read() : {});
    shown = settings;
    fill(withOverrides(edits, settings));
    byId("global-tools").hidden = isForChat();
    byId("own-settings").hidden = !hasOwn();
  }

  async function save() {
    if (isForChat()) await chat.write(overridesFor(entered()));
    changeSettings({
      ...(isForChat() ? {} : entered()),
      toolSource: form.tool_source.value,
      servers: enteredServers(),
    });
    dialog.close();
  }

  byId("open-settings").onclick = () => {
    const { toolSource, servers } = readSettings();
    form.tool_source.value = toolSource;
    form.scope.value = hasOwn() ? "chat" : "all";
    byId("settings-problem").textContent = "";
    showServers(servers);
    showPresets();
    show();
    showPage(form.id);
    dialog.showModal();
  };
  byId("settings-scope").onchange = () => show(overridesFor(entered(), shown));
  byId("drop-own-settings").onclick = () =>
    storing(async () => {
      await chat.write({});
      show();
      form.preset.focus();
    });
  form.onsubmit = (event) => {
    event.preventDefault();
    storing(save);
  };
  // A hidden field that is wrong would stop the saving unseen.
  byId("global-tools").addEventListener("invalid", () => byId("global-tools").removeAttribute("hidden"), true);
  byId("close-settings").onclick = () => dialog.close();
  byId("add-server").onclick = () => addServerRow({ url: "", token: "", ask: true });
  for (const button of pageButtons) button.onclick = () => showPage(button.value);
  on("Loaded", ({ defaults }) => showDefaults(defaults));
  startPresets();
  startStorage();
  startDiagnostics();
}
