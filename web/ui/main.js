/** Starts the page. History is drawn from storage while Python boots in the worker. */

import { readSettings } from "../storage/settings.js";
import { entries } from "../storage/workspace.js";
import { redoing, startAsking } from "./asking.js";
import { chatSettings, startConversation } from "./conversation.js";
import { byId, showProblem } from "./dom.js";
import { startFilePanel } from "./file-panel.js";
import { command, startWorker } from "./mind.js";
import { startPicker } from "./picker.js";
import { approve, Run } from "./run.js";
import { startSettings } from "./settings-dialog.js";
import { startSidebar } from "./sidebar.js";
import { startStatus } from "./status.js";
import { chatStore, startTransfer } from "./transfer.js";
import { startUpdates } from "./updates.js";

const HISTORY_WAIT_MS = 500;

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

function startModel() {
  startWorker({ approve, sandbox, ...chatStore }, (cause) =>
    giveUp(`Tabmind stopped: ${cause}. Reload the page; your chats are saved.`),
  );
  const { wishes, model } = readSettings();
  command("start", { wishes, last_model: model });
  startUpdates();
}

if (isSecureContext) {
  startStatus();
  startPicker();
  startSettings(chatSettings);
  startFilePanel();
  startAsking();
  startSidebar();
  startTransfer();
  // Python's start would compete with the history's. A database that another tab blocks must not hold it up.
  const opened = startConversation(redoing).catch((error) => showProblem(`Your chats could not be opened: ${error}`));
  const started = Promise.race([opened, new Promise((resolve) => setTimeout(resolve, HISTORY_WAIT_MS))]).then(
    startModel,
  );
  Promise.all([opened, started]).then(() => byId("send").removeAttribute("disabled"));
} else {
  giveUp("Browsers give the GPU and storage only to secure pages. Open this site over HTTPS, or at localhost.");
}
