/** What the model is doing: the progress card, the backend badge, speed and the context meter. */

import { byId, find } from "./dom.js";
import { count, duration, size } from "./format.js";
import { command, on } from "./mind.js";

/** @import {Notices, RunStats, Stats} from "./notices.js" */

const SPEED_WINDOW_MS = 5000;
const bar = find("loading-bar", HTMLProgressElement);

/** @type {{step: string, time: number, done: number}[]} */
let samples = [];
let used = 0;
let capacity = 0;

/** @param {Notices["Loading"]} progress */
function transferDetail({ step, done, total }) {
  const time = performance.now();
  samples = samples.filter((sample) => sample.step === step && time - sample.time < SPEED_WINDOW_MS);
  const [first] = samples;
  samples.push({ step, time, done });
  const parts = [total ? `${size(done)} of ${size(total)}` : size(done)];
  if (first && done > first.done) {
    const speed = ((done - first.done) * 1000) / (time - first.time);
    parts.push(`${size(speed)}/s`, ...(total ? [`${duration((total - done) / speed)} left`] : []));
  }
  return parts.join(" · ");
}

/** @param {Notices["Loading"]} progress */
function showProgress(progress) {
  const { model, step, done, total, unit } = progress;
  if (byId("loading").hidden) {
    byId("loading").hidden = false;
    byId("loading").scrollIntoView({ block: "nearest" });
  }
  byId("cancel").hidden = false;
  const { pausable, paused } = /** @type {typeof progress & {pausable: boolean, paused: boolean}} */ (progress);
  const pause = byId("pause");
  if (!pausable && document.activeElement === pause) byId("loading").focus();
  pause.hidden = !pausable;
  // A button whose text is replaced between press and release loses the click.
  if (pause.textContent !== (paused ? "Resume" : "Pause")) pause.textContent = paused ? "Resume" : "Pause";
  pause.onclick = () => command(paused ? "resume" : "pause");
  const title = `${model}: ${step}`;
  if (byId("loading-step").textContent !== title) byId("loading-step").textContent = title;
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
  const steps = total ? `${count(done)} of ${count(total)}` : "";
  byId("loading-detail").textContent = unit === "bytes" ? transferDetail(progress) : steps;
}

function drawMeter() {
  byId("usage").hidden = !capacity;
  find("meter", HTMLMeterElement).value = capacity && used / capacity;
  byId("usage-text").textContent = `Context ${count(used)} / ${count(capacity)}`;
}

/** @param {Stats | RunStats | undefined} stats of the reply that the conversation ends with */
export function showStats(stats) {
  const { tokens_per_second: speed, first_token_seconds: wait } = stats ?? {};
  const parts = [speed && `${speed.toFixed(1)} tokens/s`, wait && `first token in ${wait.toFixed(2)} s`];
  const run = stats && "context_tokens" in stats ? stats : null;
  byId("speed").textContent = parts.filter(Boolean).join(" · ");
  byId("run-stats").textContent = run ? describeRun(run) : "";
  used = run?.context_tokens ?? (stats ? stats.input_tokens + stats.output_tokens : 0);
  drawMeter();
}

/** @param {RunStats} run */
function describeRun(run) {
  const parts = [
    `${count(run.input_tokens)} in (${count(run.cached_tokens)} cached), ${count(run.output_tokens)} out`,
    `${run.total_seconds.toFixed(1)} s${run.tool_seconds ? ` (tools ${run.tool_seconds.toFixed(1)} s)` : ""}`,
    run.memory_bytes && size(run.memory_bytes),
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {string} backend
 * @param {string} remark
 * @param {number} tokens
 */
function showModel(backend, remark, tokens) {
  if (byId("loading").contains(document.activeElement)) {
    // On a phone, focus in the box would bring up the keyboard.
    byId(backend && matchMedia("(hover: hover)").matches ? "message" : "current-model").focus();
  }
  byId("loading").hidden = true;
  Object.assign(byId("backend"), { hidden: !backend, textContent: backend });
  byId("remark").textContent = remark;
  capacity = tokens;
  drawMeter();
}

export function startStatus() {
  byId("cancel").onclick = () => command("cancel");
  on("Loading", showProgress);
  on("Loaded", (notice) => showModel(notice.label, notice.warning, notice.capacity));
  on("Parked", () => showModel("", "The model is not running in this tab. It starts here with your next message.", 0));
  on("Unloaded", () => showModel("", "", 0));
}
