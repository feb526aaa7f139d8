/** A tool call in the chat: its arguments, its approval, its result, and what it changed. */

import { changeMessage } from "../storage/conversations.js";
import { announce, imageOf, make, showProblem } from "./dom.js";
import { undoChange } from "./file-changes.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/** @import {Change, ToolCall} from "./notices.js" */

const SHOWN_FILES = 10;

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @param {string} label
 * @param {(Node | string)[]} content
 */
const labelled = (label, ...content) => [
  make("div", { className: "quiet" }, label),
  make("pre", { tabIndex: 0 }, ...content),
];

/** @param {Change["files"][number]} file */
function drawDiff({ path, kind, diff }) {
  if (!diff) return [make("div", { className: "quiet" }, `${kind} ${path}`)];
  const lines = diff
    .split("\n")
    .map((line) => make(line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "div", {}, line));
  return labelled(`${kind} ${path}`, ...lines);
}

export class ToolCard {
  #state = make("span", { className: "badge" }, "Waiting");
  #details = make("details");

  /** @param {ToolCall} call */
  constructor(call) {
    const values = Object.entries(call.arguments);
    const preview = make("span", { className: "quiet" }, asText(values[0]?.[1] ?? "").slice(0, 120));
    this.#details.append(
      make("summary", {}, make("strong", {}, call.name), this.#state, preview),
      ...values.flatMap(([name, value]) => labelled(name, asText(value))),
    );
    this.element = make(
      "div",
      { className: "tool", role: "group", ariaLabel: `Tool call: ${call.name}` },
      this.#details,
    );
  }

  showRunning() {
    this.#state.textContent = "Running";
  }

  /** For a call that the end of a run, or of a tab, left with no result. */
  settle() {
    if (!this.element.matches(".done, .failed")) this.#state.textContent = "Interrupted";
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<boolean>}
   */
  async ask(signal) {
    const [allow, deny] = [make("button", { className: "primary" }, "Allow"), make("button", {}, "Deny")];
    const note = make("span", { className: "quiet" }, "These arguments will go to an MCP server.");
    const row = make("div", { className: "actions" }, allow, deny, note);
    this.#state.textContent = "Needs your approval";
    this.#details.open = true;
    this.element.append(row);
    announce(`${this.element.ariaLabel} needs your approval.`);
    const allowed = await new Promise((resolve) => {
      allow.onclick = () => resolve(true);
      deny.onclick = signal.onabort = () => resolve(false);
    });
    row.remove();
    return allowed;
  }

  /** @param {StoredMessage} message */
  showResult(message) {
    const { outcome } = message; // an imported result may have none
    const { failed, seconds, change, images = [] } = outcome ?? {};
    this.element.classList.add(failed ? "failed" : "done");
    this.#state.textContent =
      (failed ? "Failed" : "Done") + (seconds === undefined ? "" : ` · ${seconds.toFixed(1)} s`);
    this.#details.append(...labelled("Result", message.content));
    for (const { path, media_type, base64 } of images) {
      const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
      this.element.append(imageOf(new Blob([bytes]), media_type, path));
    }
    if (outcome && change?.files.length) this.#showChange(message, outcome, change);
  }

  /**
   * @param {StoredMessage} message
   * @param {NonNullable<StoredMessage["outcome"]>} outcome
   * @param {Change} change
   */
  #showChange(message, outcome, { id, files }) {
    const undo = make("button", { disabled: Boolean(outcome.undone) }, outcome.undone ? "Undone" : "Undo");
    undo.onclick = async () => {
      try {
        await undoChange(id);
        Object.assign(undo, { disabled: true, textContent: "Undone" });
        outcome.undone = true;
        await changeMessage(message.id, { outcome });
      } catch (error) {
        showProblem(/** @type {Error} */ (error).message);
      }
    };
    const rest = files.length > SHOWN_FILES ? `and ${files.length - SHOWN_FILES} more files` : "";
    const row = make("div", { className: "actions" }, undo, make("span", { className: "quiet" }, rest));
    this.element.append(...files.slice(0, SHOWN_FILES).flatMap(drawDiff), row);
  }
}
