/** Starts the page. History is drawn from storage while Python boots in the worker. */

import { readSettings } from "../storage/settings.js";
import { failReply, startConversation } from "./conversation.js";
import { byId, showProblem } from "./dom.js";
import { command, startWorker } from "./mind.js";
import { startPicker } from "./picker.js";
import { startSettings } from "./settings-dialog.js";
import { startStatus } from "./status.js";

/** @param {string} problem */
function giveUp(problem) {
  byId("loading").hidden = true;
  failReply(problem);
}

if (isSecureContext) {
  startWorker((cause) => giveUp(`Tabmind stopped: ${cause}. Reload the page; your chats are saved.`));
  startStatus();
  startPicker();
  startSettings();
  const { wishes, model } = readSettings();
  command("start", { wishes, last_model: model });
  startConversation().catch((error) => showProblem(`Your chats could not be opened: ${error}`));
  navigator.serviceWorker
    ?.register("service-worker.js")
    .catch((error) => showProblem(`Tabmind won't work offline in this browser: ${error.message}`));
} else {
  giveUp("Browsers give the GPU and storage only to secure pages. Open this site over HTTPS, or at localhost.");
}
