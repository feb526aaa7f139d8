/** Starts the page. History is drawn from storage while Python boots in the worker. */

import { readSettings } from "../storage/settings.js";
import { entries } from "../storage/workspace.js";
import { startConversation } from "./conversation.js";
import { byId, showProblem } from "./dom.js";
import { startFilePanel } from "./file-panel.js";
import { command, startWorker } from "./mind.js";
import { startPicker } from "./picker.js";
import { Run } from "./run.js";
import { startSettings } from "./settings-dialog.js";
import { startStatus } from "./status.js";
import { approve } from "./tool-card.js";

/**
 * The worker can't make a frame, so it asks the page to run code.
 * @param {Parameters<typeof import("../sandbox/sandbox.js").run>[0]} job
 * @param {AbortSignal} signal
 */
async function sandbox(job, signal) {
  const [{ run }, blobs] = await Promise.all([import("../sandbox/sandbox.js"), entries("files")]);
  const read = [...blobs].map(
    async ([path, blob]) => /** @type {const} */ ([path, new Uint8Array(await blob.arrayBuffer())]),
  );
  return run(job, new Map(await Promise.all(read)), signal);
}

/** @param {string} problem */
function giveUp(problem) {
  byId("loading").hidden = true;
  byId("send").toggleAttribute("disabled", true);
  showProblem(problem);
  Run.current?.end();
}

if (isSecureContext) {
  startWorker({ approve, sandbox }, (cause) =>
    giveUp(`Tabmind stopped: ${cause}. Reload the page; your chats are saved.`),
  );
  startStatus();
  startPicker();
  startSettings();
  startFilePanel();
  const { wishes, model } = readSettings();
  command("start", { wishes, last_model: model });
  startConversation().catch((error) => showProblem(`Your chats could not be opened: ${error}`));
  navigator.serviceWorker
    ?.register("service-worker.js")
    .catch((error) => showProblem(`Tabmind won't work offline in this browser: ${error.message}`));
} else {
  giveUp("Browsers give the GPU and storage only to secure pages. Open this site over HTTPS, or at localhost.");
}
