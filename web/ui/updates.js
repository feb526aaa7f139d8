/** Registers the service worker, and offers a newer version of the app once it is stored. */

import { make, showProblem } from "./dom.js";
import { Run } from "./run.js";

const CHECK_EVERY_MS = 3_600_000;
const APP = new URL("../", import.meta.url).href;

const text = make("span");
const update = make("button", { type: "button", className: "primary" }, "Update");
const later = make("button", { type: "button", className: "plain" }, "Later");
const offer = make("div", { className: "actions", hidden: true }, text, update, later);
let waiting = 0;

/** @param {boolean} shown */
function showOffer(shown) {
  clearInterval(waiting);
  text.textContent = "A new version of Tabmind is ready.";
  update.disabled = false;
  offer.hidden = !shown;
}

function reloadWhenIdle() {
  if (!Run.current) return location.reload();
  text.textContent = "Tabmind will update when the reply ends.";
  update.disabled = true;
  waiting = setInterval(() => {
    if (Run.current) return;
    clearInterval(waiting);
    location.reload();
  }, 1000);
}

export async function startUpdates() {
  const workers = navigator.serviceWorker;
  if (!workers) return;
  document.querySelector("main > header")?.after(make("div", { id: "update", role: "status" }, offer));
  update.onclick = reloadWhenIdle;
  later.onclick = () => showOffer(false);
  workers.onmessage = ({ data }) => showOffer(data.app !== APP);
  // While this lock is held, the service worker keeps this version's files.
  navigator.locks.request(APP, { mode: "shared" }, () => {
    workers.controller?.postMessage("tidy");
    return new Promise(() => {});
  });
  try {
    const registration = await workers.register("service-worker.js");
    // It fails whenever there is no server, which is no fault.
    const check = () => document.hidden || registration.update().catch(() => {});
    document.addEventListener("visibilitychange", check);
    addEventListener("online", check);
    setInterval(check, CHECK_EVERY_MS);
  } catch (error) {
    if (!workers.controller) showProblem(`Tabmind won't work offline in this browser: ${error}`);
  }
}
