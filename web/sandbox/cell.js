/** One sandbox: a worker in a frame with an opaque origin. It serves one run, and nothing it says is trusted. */

/** @import {Absent, Ending, Files, Job, Kit, Order, Report, Result} from "./protocol.js" */

import { DEFAULT_SECONDS, fitsWorkspace, OUTPUT_CHARACTERS, START_SECONDS } from "./limits.js";

// The page's own policy holds in the frame as well. That one admits the script by its hash, and forbids navigation.
const POLICY = "default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval' blob:; worker-src blob:";
const ERROR_CHARACTERS = 10_000;
const PULSE_MS = 1000;
const PULSES_TO_DEATH = 10;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Cell {
  /** The Python packages that it has been given. @type {Set<string>} */
  packages = new Set();
  #frame = document.createElement("iframe");
  #line = new MessageChannel();
  #pulse = new MessageChannel();

  /** @param {Kit} kit */
  constructor({ frame, ...parts }) {
    this.#frame.sandbox.add("allow-scripts");
    this.#frame.hidden = true;
    this.#frame.srcdoc = `<meta http-equiv="Content-Security-Policy" content="${POLICY}"><script>${frame}</script>`;
    const start = () => this.#frame.contentWindow?.postMessage(parts, "*", [this.#line.port2, this.#pulse.port2]);
    this.#frame.addEventListener("load", start, { once: true });
    document.body.append(this.#frame);
  }

  /** @param {Order} order */
  send(order) {
    this.#line.port1.postMessage(order);
  }

  /**
   * False if its process has died, or is slow to say that it hasn't.
   * @returns {Promise<boolean>}
   */
  answers() {
    return new Promise((resolve) => {
      this.#pulse.port1.onmessage = () => resolve(true);
      this.#pulse.port1.postMessage(null);
      setTimeout(resolve, PULSE_MS, false);
    });
  }

  /**
   * @param {Job} job
   * @param {Files} files
   * @param {Absent} absent
   * @param {AbortSignal} signal ends the run with no result
   * @returns {Promise<Result & Ending>}
   */
  run(job, files, absent, signal) {
    return new Promise((resolve) => {
      const seconds = job.seconds ?? DEFAULT_SECONDS;
      let [output, hasStarted, missedPulses] = ["", false, 0];
      /** @param {Ending & Partial<Result>} ending */
      const end = (ending) => {
        clearTimeout(deadline);
        clearInterval(watch);
        this.close();
        resolve({ output: capped(output), written: new Map(), deleted: [], ...ending });
      };
      let deadline = setTimeout(end, START_SECONDS * 1000, { error: "The sandbox took too long to start." });
      const watch = setInterval(async () => {
        missedPulses = (await this.answers()) ? 0 : missedPulses + 1;
        if (missedPulses >= PULSES_TO_DEATH) end({ error: "The sandbox ran out of memory and was ended." });
      }, PULSE_MS);
      signal.addEventListener("abort", () => end({ error: "Stopped." }));

      this.#line.port1.onmessage = (/** @type {MessageEvent<Report | null>} */ { data: report }) => {
        if (report?.type === "started" && !hasStarted) {
          hasStarted = true;
          clearTimeout(deadline);
          const error = `The time limit of ${seconds} s was reached. No change to the files was kept.`;
          deadline = setTimeout(end, Math.min(seconds * 1000, LONGEST_TIMER_MS), { error });
        } else if (report?.type === "output" && typeof report.text === "string") {
          if (output.length <= OUTPUT_CHARACTERS) output += report.text;
        } else {
          end((report?.type === "ended" && checked(report, files)) || { error: "The sandbox's answer was not valid." });
        }
      };
      this.send({ type: "run", job, files, absent });
    });
  }

  close() {
    this.#line.port1.close();
    this.#pulse.port1.close();
    this.#frame.remove();
  }
}

/** @param {string} output */
function capped(output) {
  if (output.length <= OUTPUT_CHARACTERS) return output;
  const note = "\n[The rest of the output was cut.]";
  return output.slice(0, OUTPUT_CHARACTERS - note.length).toWellFormed() + note;
}

/**
 * @param {Report & {type: "ended"}} report
 * @param {Files} given
 */
function checked({ error, needs, written = new Map(), deleted = [] }, given) {
  if (!(written instanceof Map && Array.isArray(deleted) && (error === null || typeof error === "string"))) return null;
  for (const [path, content] of written) {
    const isInside = typeof path === "string" && path.split("/").every((part) => !["", ".", ".."].includes(part));
    if (!(isInside && content instanceof Uint8Array)) return null;
  }
  if (!fitsWorkspace(written.values())) return null;
  const gone = new Set(deleted);
  return {
    error: error?.slice(0, ERROR_CHARACTERS).toWellFormed() ?? null,
    needs: typeof needs === "string" ? needs : undefined,
    written,
    deleted: [...given.keys()].filter((path) => gone.has(path)),
  };
}
