/** The engine for other pages on this host. The site's `tabmind.js` exports this. */

import { command, on, startWorker } from "../ui/mind.js";
import { create, runTool } from "./completions.js";
import { inTurn } from "./turns.js";

/** @import {Notices} from "../ui/notices.js" */
/**
 * @typedef {object} LoadOptions
 * @property {string} [model] one of the site's; by default its first that fits this device
 * @property {number} [context]
 * @property {"q4f16" | "q4" | "cpu"} [device]
 * @property {(progress: Omit<Notices["Loading"], "model">) => void} [onProgress]
 * @property {AbortSignal} [signal]
 */

let started = false;
/** @type {LoadOptions["onProgress"]} */
let report;
on("Loading", ({ step, done, total, unit }) => report?.({ step, done, total, unit }));

/** The site's models, with what loading each would download. */
export async function listModels() {
  if (!isSecureContext) throw new Error("Browsers give the GPU only to pages on HTTPS or localhost.");
  const { choices } = await inTurn("Choices", () => {
    if (!started) startWorker({ tool: runTool }, () => (started = false));
    started = true;
    command("list", { wishes: {} });
  });
  return choices.map(({ offer, plan, missing_bytes }) => ({
    id: offer.name,
    downloadBytes: missing_bytes,
    obstacle: plan.obstacle,
  }));
}

/**
 * Downloads a model if need be, and starts it in place of the one before.
 * @param {LoadOptions} options
 */
export async function load({ model, context, device, onProgress, signal } = {}) {
  const models = await listModels();
  const name = model ?? (models.find(({ obstacle }) => !obstacle) ?? models[0])?.id;
  if (!models.some(({ id }) => id === name))
    throw new Error(`${name} is not on this site. Its models are: ${models.map(({ id }) => id).join(", ") || "none"}.`);
  const start = () => {
    report = onProgress;
    command("load", { model: name, wishes: { context, device } });
  };
  const { label, capacity } = await inTurn("Loaded", start, { signal, stop: () => command("cancel") });
  return {
    model: name,
    backend: label,
    context: capacity,
    chat: {
      completions: {
        /** @type {typeof create} */
        create: (body, options) => create({ model: name, ...body }, options),
      },
    },
    unload: async () => void (await inTurn("Unloaded", () => command("unload"))),
  };
}
