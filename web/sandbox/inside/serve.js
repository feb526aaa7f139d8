/** Carries out the page's orders on a runtime, and reports a run's output and changed files. */

/** @import {Files, Order, Report, Runtime} from "../protocol.js" */

import { fitsWorkspace, OUTPUT_CHARACTERS, WORKSPACE_BYTES, WORKSPACE_FILES } from "../limits.js";

const EAGER_REPORTS = 200;
const REPORT_EVERY_MS = 100;
const TOO_LARGE = `The workspace holds at most ${WORKSPACE_FILES} files and ${WORKSPACE_BYTES / 1e6} MB, so no change was kept.`;

/**
 * @param {MessagePort} line
 * @param {Runtime} runtime
 */
export function serve(line, runtime) {
  /** @param {Report} report */
  const tell = (report) => line.postMessage(report);
  let queue = Promise.resolve();
  line.onmessage = (/** @type {MessageEvent<Order>} */ { data: order }) => {
    queue = queue.then(() =>
      order.type === "run" ? run(runtime, order, tell) : runtime.install?.(order.archives, order.modules),
    );
    queue.catch((error) => tell({ type: "ended", error: `The sandbox failed: ${error}` }));
  };
}

/**
 * @param {Runtime} runtime
 * @param {Order & {type: "run"}} order
 * @param {(report: Report) => void} tell
 */
async function run(runtime, { job, files, absent }, tell) {
  for (const [path, content] of files) runtime.put(path, content);
  const { print, flush } = printer(tell);
  tell({ type: "started" });
  const ending = await runtime.run(job, print, absent);
  flush();
  const changes = await changesSince(files, runtime);
  const error = changes ? ending.error : [ending.error, TOO_LARGE].filter(Boolean).join("\n");
  tell({ type: "ended", ...ending, error, ...changes });
}

/**
 * Output leaves as it is made, so that a run that is ended still shows some, but never fast enough to flood the page.
 * @param {(report: Report) => void} tell
 */
function printer(tell) {
  let [waiting, length, reports, reportedAt] = ["", 0, 0, 0];
  function flush() {
    tell({ type: "output", text: waiting });
    [waiting, reports, reportedAt] = ["", reports + 1, Date.now()];
  }
  /** @param {string} text */
  function print(text) {
    if (length > OUTPUT_CHARACTERS) return;
    waiting += text.slice(0, OUTPUT_CHARACTERS + 1 - length); // one more than fits tells the page of the cut
    length += text.length;
    if (length > OUTPUT_CHARACTERS || reports < EAGER_REPORTS || Date.now() > reportedAt + REPORT_EVERY_MS) flush();
  }
  return { print, flush };
}

/**
 * Null if the workspace has outgrown its limits.
 * @param {Files} before
 * @param {Runtime} runtime
 */
async function changesSince(before, runtime) {
  /** @type {Files} */
  const after = new Map();
  for await (const [path, content] of runtime.files()) {
    after.set(path, content);
    if (!fitsWorkspace(after.values())) return null;
  }
  return {
    written: new Map([...after].filter(([path, content]) => !isSame(content, before.get(path)))),
    deleted: [...before.keys()].filter((path) => !after.has(path)),
  };
}

/**
 * @param {Uint8Array} content
 * @param {Uint8Array | undefined} other
 */
function isSame(content, other) {
  if (content.length !== other?.length) return false;
  for (let at = 0; at < content.length; at++) if (content[at] !== other[at]) return false;
  return true;
}
