/** The workspace's panel. */

import { entries, get, onChange } from "../storage/workspace.js";
import { byId, find, make, offerDownload } from "./dom.js";
import { changeFiles, undoChange } from "./file-changes.js";
import { viewFile } from "./file-viewer.js";
import { fileSize } from "./format.js";
import { askWorker } from "./mind.js";

const panel = byId("files");
const picker = find("upload-input", HTMLInputElement);

/** @param {() => Promise<unknown>} action */
async function attempt(action) {
  byId("files-problem").textContent = "";
  try {
    await action();
  } catch (error) {
    byId("files-problem").textContent = /** @type {Error} */ (error).message;
  }
}

/** @param {Parameters<typeof changeFiles>[0]} changes */
async function change(changes) {
  const { id, files } = await changeFiles(changes);
  const undo = make("button", {}, "Undo");
  undo.onclick = () => attempt(() => undoChange(id).then(() => byId("files-change").replaceChildren()));
  const what = files.length === 1 ? `${files[0].kind} ${files[0].path}` : `changed ${files.length} files`;
  byId("files-change").replaceChildren(
    ...(files.length ? [make("span", { className: "quiet" }, `You ${what}.`), undo] : []),
  );
}

/** @param {string} path */
async function open(path) {
  await viewFile(path, (await get("files", path)) ?? new Blob(), (content) => change([[path, content]]));
}

async function draw() {
  if (panel.hidden) return;
  const rows = [...(await entries("files"))].map(([path, { size }]) => {
    const button = make("button", { className: "plain" }, path, make("span", { className: "quiet" }, fileSize(size)));
    button.onclick = () => attempt(() => open(path));
    return make("li", {}, button);
  });
  byId("file-list").replaceChildren(...rows);
}

/** @param {boolean} open */
function show(open) {
  panel.hidden = !open;
  byId("open-files").ariaExpanded = String(open);
  attempt(draw);
}

/** @param {File[]} files */
const upload = (files) => attempt(() => change(files.map((file) => [file.name, file])));

export function startFilePanel() {
  onChange(draw);
  byId("open-files").onclick = () => show(Boolean(panel.hidden));
  byId("upload").onclick = () => picker.click();
  picker.onchange = async () => {
    await upload([...(picker.files ?? [])]);
    picker.value = "";
  };
  byId("new-file").onclick = () => {
    const path = prompt("Name of the file");
    if (path) attempt(() => open(path));
  };
  byId("zip").onclick = () =>
    attempt(async () =>
      offerDownload(new Blob([/** @type {BlobPart} */ (await askWorker("files", "zip"))]), "workspace.zip"),
    );
  panel.ondrop = (event) => {
    event.preventDefault();
    upload([...(event.dataTransfer?.files ?? [])]);
  };
}
