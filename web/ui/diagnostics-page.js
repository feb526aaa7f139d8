/** The page of the settings that describes this device and tests the model's speed. */

import { copyFrom } from "./copy-button.js";
import { byId, find, make } from "./dom.js";
import { count, size } from "./format.js";
import { command, on } from "./mind.js";

/** @import {Notices} from "./notices.js" */
/** @typedef {Record<string, string>} Facts */

const LIMITS = /** @type {const} */ ([
  ["maxBufferSize", "Largest buffer, in bytes"],
  ["maxStorageBufferBindingSize", "Largest binding, in bytes"],
  ["maxComputeWorkgroupStorageSize", "Workgroup memory, in bytes"],
  ["maxComputeInvocationsPerWorkgroup", "Threads in a workgroup"],
  ["maxStorageBuffersPerShaderStage", "Buffers in a shader"],
]);

const testButton = find("speed-test", HTMLButtonElement);

/** @type {Facts} */
let device = {};
/** @type {Facts} */
let model = { Model: "none loaded" };
/** @type {Facts} */
let speed = {};

/** @returns {Promise<Facts>} */
async function deviceFacts() {
  const { describeDevice, POWER_PREFERENCE } = await import("../engine/device.js");
  const { adapter: name, free_storage_bytes: free } = await describeDevice();
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: POWER_PREFERENCE });
  const memory = /** @type {{deviceMemory?: number}} */ (navigator).deviceMemory;
  return {
    "GPU adapter": name ?? "none: models run on the CPU",
    "shader-f16": adapter?.features.has("shader-f16") ? "yes" : "no",
    ...Object.fromEntries(adapter ? LIMITS.map(([limit, label]) => [label, count(adapter.limits[limit])]) : []),
    "Device memory": memory ? `${memory} GB, as the browser rounds and caps it` : "not told",
    "Free storage": free === null ? "not told" : size(free),
    "CPU threads": crossOriginIsolated ? String(navigator.hardwareConcurrency) : "1, as the page is not isolated",
    Browser: navigator.userAgent,
    "App version": import.meta.url.split("/").at(-3) ?? "",
  };
}

const facts = () => Object.entries({ ...model, ...speed, ...device });

function draw() {
  const rows = facts().flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);
  byId("diagnostics").replaceChildren(...rows);
}

/** @param {string} text */
function endTest(text) {
  testButton.ariaDisabled = "false";
  byId("speed-test-state").textContent = text;
}

/** @param {Notices["SpeedMeasured"]} result */
function showSpeed(result) {
  endTest(result.error ?? "Done.");
  if (result.error) return;
  /** @type {(tokens: number, seconds: number) => string} */
  const rate = (tokens, seconds) =>
    `${(tokens / seconds).toFixed(1)} tokens/s (${count(tokens)} tokens in ${seconds.toFixed(2)} s)`;
  speed = {
    "Reading a prompt": rate(result.prefill_tokens, result.prefill_seconds),
    "Writing a reply": rate(result.decode_tokens, result.decode_seconds),
    "Memory in use": result.memory_bytes ? size(result.memory_bytes) : "not known",
  };
  draw();
}

/** @param {Facts} described */
function showModel(described) {
  [model, speed] = [described, {}];
  draw();
}

export async function showDiagnostics() {
  device = await deviceFacts().catch((error) => ({ Device: `could not be read: ${error}` }));
  draw();
}

export function startDiagnostics() {
  on("Loaded", ({ model: name, label, capacity }) =>
    showModel({ Model: name, "Runs on": label, Context: `${count(capacity)} tokens` }),
  );
  on("Parked", ({ model: name }) => showModel({ Model: `${name}, not running in this tab` }));
  on("Unloaded", () => showModel({ Model: "none loaded" }));
  on("SpeedMeasured", showSpeed);
  // It is also how a crashed worker is told.
  on("ReplyFailed", ({ error }) => error && testButton.ariaDisabled === "true" && endTest(error));
  testButton.onclick = () => {
    if (testButton.ariaDisabled === "true") return;
    testButton.ariaDisabled = "true"; // a button that is really disabled would lose the focus
    byId("speed-test-state").textContent = "Measuring…";
    command("speed_test");
  };
  byId("copy-report").onclick = () =>
    copyFrom(byId("copy-report"), ["Tabmind diagnostics", ...facts().map((fact) => fact.join(": "))].join("\n"));
}
