/** Shows one file, and edits it if it is text. */

import { byId, find, imageOf, offerDownload } from "./dom.js";

const MAX_EDITED_BYTES = 2_000_000;
const dialog = find("viewer", HTMLDialogElement);
const editor = find("viewer-text", HTMLTextAreaElement);

/** @param {Blob} blob */
async function textOf(blob) {
  if (blob.size > MAX_EDITED_BYTES) return null;
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await blob.arrayBuffer());
    return text.includes("\0") ? null : text;
  } catch {
    return null;
  }
}

/**
 * @param {string} path
 * @param {Blob} blob
 * @param {(content: Blob | undefined) => Promise<void>} store
 */
export async function viewFile(path, blob, store) {
  const isImage = /\.(png|jpe?g|gif|webp)$/i.test(path);
  const text = isImage ? null : await textOf(blob);
  byId("viewer-title").textContent = path;
  byId("viewer-problem").textContent = "";
  editor.hidden = byId("viewer-save").hidden = text === null;
  editor.value = text ?? "";
  const unedited = editor.value;
  const other = isImage
    ? imageOf(blob, "", path)
    : "This file is binary, not UTF-8, or over 2 MB. Download it to open it.";
  byId("viewer-other").replaceChildren(text === null ? other : "");

  /** @param {Blob | undefined} content */
  async function finish(content) {
    try {
      await store(content);
      dialog.close();
    } catch (error) {
      byId("viewer-problem").textContent = /** @type {Error} */ (error).message;
    }
  }
  // A text area turns every line end into \n.
  const edited = () => (text?.includes("\r\n") ? editor.value.replaceAll("\n", "\r\n") : editor.value);
  const current = () => (editor.value === unedited ? blob : new Blob([edited()]));
  const mayClose = () => editor.value === unedited || confirm("Discard your changes?");
  byId("viewer-save").onclick = () => finish(current());
  byId("viewer-delete").onclick = () => finish(undefined);
  byId("viewer-download").onclick = () => offerDownload(current(), path.slice(path.lastIndexOf("/") + 1));
  byId("viewer-close").onclick = () => mayClose() && dialog.close();
  dialog.oncancel = (event) => mayClose() || event.preventDefault();
  dialog.showModal();
}
