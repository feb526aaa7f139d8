/** The card on which a model is chosen, loaded, ejected and deleted. */

import { changeSettings, readSettings } from "../storage/settings.js";
import { byId, find, make, showProblem } from "./dom.js";
import { count, duration, size } from "./format.js";
import { command, on } from "./mind.js";
import { scrollToEnd } from "./transcript.js";

/** @import {Choice} from "./notices.js" */

const picker = byId("picker");
const toggle = byId("current-model");
const device = find("device", HTMLSelectElement);
const context = find("context", HTMLSelectElement);
const load = find("load", HTMLButtonElement);

/** @type {Choice[]} */
let choices = [];
let online = true;
let selected = readSettings().model ?? "";
/** @type {string | null} */
let running = null;
/** @type {Map<string, string>} */
const failures = new Map();

/** @param {boolean} refresh whether to ask the server again */
const list = (refresh) => command("list", { wishes: readSettings().wishes, refresh });

const focusChoice = () => picker.querySelector(/** @type {"input"} */ (":checked"))?.focus();

/** @param {boolean} open */
function show(open) {
  picker.hidden = !open;
  toggle.ariaExpanded = String(open);
  if (open && document.querySelector("article")) scrollToEnd();
}

/** @param {Choice} choice */
function downloadSize({ plan, missing_bytes: missing }) {
  if (missing < plan.size) return `${size(missing)} more`;
  return (plan.size_is_exact ? "" : "about ") + size(plan.size);
}

/** @param {Choice} choice */
function option(choice) {
  const { offer, plan, stored } = choice;
  const radio = make("input", { type: "radio", name: "model", checked: offer.name === selected });
  radio.onchange = () => {
    selected = offer.name;
    drawDetails();
  };
  const traits = [offer.thinks && "thinks", offer.calls_tools && "calls tools", offer.licence];
  const trouble = plan.obstacle ? "doesn't fit here" : failures.has(offer.name) && "failed to load";
  const costs = [
    stored
      ? `${size(plan.size)}, on this device`
      : `${downloadSize(choice)} ${choice.missing_bytes < plan.size ? "to " : ""}download`,
    `${size(plan.context_choices[plan.context])} memory`,
  ];
  const lines = [costs, [...traits, trouble]].map((parts) => parts.filter(Boolean).join(" · "));
  const details = lines.map((line) => make("span", { className: "quiet" }, line));
  return make("label", {}, radio, make("strong", {}, offer.name), ...details);
}

/** @param {Choice} choice */
function exportNote({ offer: { export: cost }, stored }) {
  if (!cost || stored) return "";
  const tools = cost.installs_tools ? "installs its export tools (about 1 GB), " : "";
  return `First the server ${tools}reads ${size(cost.source_bytes)} of source weights and exports them, once. \
That takes roughly ${duration(cost.seconds)} and ${size(cost.ram_bytes)} of RAM.`;
}

function drawDetails() {
  const choice = choices.find(({ offer }) => offer.name === selected);
  for (const element of [load, byId("unload"), byId("delete-model"), device, context]) element.hidden = !choice;
  if (!choice) {
    const advice = online ? "This site has no model." : "The server does not answer, and no model is stored here yet.";
    byId("load-problem").textContent = failures.get("") ?? `${advice} Run “tabmind serve”, then reload.`;
    return;
  }
  const { offer, plan } = choice;
  device.value = readSettings().wishes[selected]?.device ?? "";
  context.replaceChildren(
    ...Object.entries(plan.context_choices).map(([tokens, bytes]) =>
      make("option", { value: tokens }, `${count(Number(tokens))} tokens · ${size(bytes)} memory`),
    ),
  );
  context.value = String(plan.context);
  const offline = online ? "" : "The server does not answer, so only stored models are listed.";
  const notes = [plan.why, exportNote(choice), offer.credit, offline].filter(Boolean);
  byId("plan").replaceChildren(...notes.map((note) => make("p", {}, note)));

  const problem = plan.obstacle ?? failures.get(selected) ?? failures.get("");
  const others = choices.filter((other) => !other.plan.obstacle && !failures.has(other.offer.name));
  const names = others.map((other) => other.offer.name).join(", ");
  byId("load-problem").textContent = problem ? `${problem}${names && `\nYou can choose another model: ${names}.`}` : "";
  load.textContent = `Load ${offer.name}${choice.stored ? "" : ` (${downloadSize(choice)})`}`;
  load.disabled = Boolean(plan.obstacle);
  byId("unload").hidden = running !== selected;
  Object.assign(byId("delete-model"), {
    hidden: !choice.stored_bytes,
    textContent: `Delete from this device (${size(choice.stored_bytes)})`,
  });
}

/** @param {import("../storage/settings.js").Wishes} changes */
function wish(changes) {
  const { wishes } = readSettings();
  changeSettings({ wishes: { ...wishes, [selected]: { ...wishes[selected], ...changes } } });
  failures.delete(selected);
  list(false);
}

export function startPicker() {
  toggle.onclick = () => {
    show(Boolean(picker.hidden));
    if (picker.hidden) return;
    focusChoice();
    list(true);
  };
  picker.onkeydown = (event) => {
    if (event.key === "Enter" && event.target instanceof HTMLInputElement) load.click();
    if (event.key !== "Escape") return;
    event.stopPropagation();
    show(false);
    toggle.focus();
  };
  device.onchange = () => wish({ device: device.value || null });
  context.onchange = () => wish({ context: Number(context.value) });
  load.onclick = () => {
    failures.delete(selected);
    failures.delete("");
    show(false);
    byId("loading").hidden = false;
    byId("loading").focus();
    navigator.storage.persist();
    command("load", { model: selected, wishes: readSettings().wishes[selected] ?? {} });
  };
  byId("unload").onclick = () => {
    changeSettings({ model: null });
    focusChoice();
    command("unload");
  };
  byId("delete-model").onclick = () => {
    focusChoice();
    command("delete", { model: selected });
    list(false);
  };

  on("Choices", (notice) => {
    ({ choices, online } = notice);
    const known = choices.some(({ offer }) => offer.name === selected);
    if (!known) selected = (choices.find(({ plan }) => !plan.obstacle) ?? choices[0])?.offer.name ?? "";
    const focused = byId("choice-list").contains(document.activeElement);
    byId("choice-list").replaceChildren(...choices.map(option));
    if (focused) focusChoice();
    byId("app-size").hidden = choices.some((choice) => choice.stored_bytes);
    drawDetails();
  });
  on("ChoreFailed", ({ error }) => showProblem(error));
  on("Loading", () => show(false));
  for (const type of /** @type {const} */ (["Loaded", "Parked"])) {
    on(type, ({ model }) => {
      running = selected = toggle.textContent = model;
      changeSettings({ model });
    });
  }
  on("Unloaded", ({ error, model }) => {
    running = null;
    toggle.textContent = "Models";
    if (error) failures.set(model ?? "", error);
    drawDetails();
    show(true);
    // A failure that is no model's would only come again.
    if (model || !error) list(true);
  });
}
