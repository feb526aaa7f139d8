/** The files that will go with the next message: picking, dropping and pasting them, and their chips. */

import { byId, make } from "./dom.js";
import { chipOf, recordsOf } from "./file-chips.js";
import { askWorker, on } from "./mind.js";

export { drawAttachments, drawPassages } from "./file-chips.js";

/** @typedef {import("../documents/documents.js").Attachment} Attachment */
/** @typedef {import("../documents/documents.js").Passage} Passage */

const MAX_FILES = 20;
const chips = make("ul", { className: "chips", ariaLabel: "Attached files" });
const problems = make("p", { className: "problem", role: "alert" });
/** @type {Attachment[]} */
let ready = [];
/** @type {Map<string, {chip: HTMLElement, detail: Text, controller: AbortController}>} */
const reading = new Map();
let changed = () => {};

export const pending = () => [...ready];
export const isReading = () => reading.size > 0;

/**
 * Files that are still being read belonged to the draft before, so they stay in the workspace unattached.
 * @param {Attachment[]} list
 */
export function setPending(list) {
  ready = recordsOf(list);
  for (const { controller } of reading.values()) controller.abort();
  reading.clear();
  problems.textContent = "";
  draw();
}

function draw() {
  const done = ready.map((attachment) =>
    removable(chipOf(attachment), attachment.path, () => {
      ready = ready.filter((other) => other !== attachment);
    }),
  );
  chips.replaceChildren(...done, ...[...reading.values()].map(({ chip }) => chip));
}

function update() {
  draw();
  changed();
}

/**
 * @param {HTMLElement} chip
 * @param {string} name
 * @param {() => void} remove
 */
function removable(chip, name, remove) {
  const button = make("button", { type: "button", className: "plain", ariaLabel: `Remove ${name}` }, "×");
  button.onclick = () => {
    remove();
    update();
    byId("message").focus();
  };
  chip.append(button);
  return chip;
}

/** @param {File} file */
async function attachOne(file) {
  const [ticket, detail, controller] = [crypto.randomUUID(), new Text("Waiting…"), new AbortController()];
  const chip = make("li", {}, make("bdi", {}, file.name), make("span", { className: "quiet" }, detail));
  removable(chip, file.name, () => {
    controller.abort();
    reading.delete(ticket);
  });
  reading.set(ticket, { chip, detail, controller });
  update();
  try {
    const added = /** @type {Attachment} */ (
      await askWorker("documents", "attach", { file, ticket }, controller.signal)
    );
    if (!controller.signal.aborted) ready = [...ready.filter(({ path }) => path !== added.path), added];
  } catch (error) {
    if (!controller.signal.aborted) problems.append(`${/** @type {Error} */ (error).message}\n`);
  }
  if (reading.delete(ticket)) update();
}

/** @param {File[]} files */
function attach(files) {
  const tooMany = ready.length + reading.size + files.length > MAX_FILES;
  problems.textContent = tooMany ? `A message takes at most ${MAX_FILES} files. Upload more under Files.` : "";
  if (!tooMany) files.forEach(attachOne);
}

function indexingLine() {
  const text = make("span", { className: "quiet" });
  const stop = make("button", { type: "button", className: "plain quiet" }, "Pause");
  const line = make("div", { id: "indexing", hidden: true }, text, stop);
  stop.onclick = () => askWorker("documents", "pause");
  on("Indexing", (notice) => {
    text.textContent = notice.text;
    line.hidden = !notice.text;
  });
  return line;
}

/** @param {() => void} onChange called when the user's files have changed `pending` or `isReading` */
export function startAttachments(onChange) {
  changed = onChange;
  const picker = make("input", { id: "attach-input", type: "file", multiple: true, hidden: true });
  const button = make("button", { id: "attach", type: "button", ariaLabel: "Attach", title: "Attach files" }, "+");
  button.onclick = () => picker.click();
  picker.onchange = () => {
    attach([...(picker.files ?? [])]);
    picker.value = "";
  };
  byId("attach-slot").append(button, picker);
  byId("attachments").append(problems, indexingLine(), chips);
  on("FileProgress", ({ ticket, text }) => {
    const file = reading.get(ticket);
    if (file) file.detail.data = text;
  });

  addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    if (event.defaultPrevented || !event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach([...event.dataTransfer.files]);
  });
  addEventListener("paste", (event) => {
    const files = [...(event.clipboardData?.files ?? [])];
    // Word and Excel put a picture of the selection beside its text.
    const isText = event.clipboardData?.types.includes("text/plain") && files[0]?.type.startsWith("image/");
    if (!files.length || isText || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    attach(files);
  });
}
