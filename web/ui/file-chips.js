/** Draws a message's files and passages. They may come from an imported chat, so no field is trusted. */

import { make } from "./dom.js";
import { count, fileSize } from "./format.js";

/** @import {Attachment, Passage} from "../documents/documents.js" */

/** @param {unknown} value */
const textOf = (value) => (typeof value === "string" ? value : "");
/** @param {unknown} value */
const numberOf = (value) => (typeof value === "number" ? value : 0);

/**
 * @template {Attachment | Passage} T
 * @param {T[]} list
 */
export const recordsOf = (list) => (Array.isArray(list) ? list.filter((record) => textOf(record?.path)) : []);

/** @param {Attachment} attachment */
export function chipOf({ path, size, pages, note }) {
  const extent = numberOf(pages) ? `${count(pages)} ${pages === 1 ? "page" : "pages"}` : fileSize(numberOf(size));
  const detail = [extent, textOf(note)].filter(Boolean).join(" · ");
  return make("li", {}, make("bdi", { title: path }, path), make("span", { className: "quiet" }, detail));
}

/** @param {Attachment[]} list */
export function drawAttachments(list) {
  return make("ul", { className: "chips", ariaLabel: "Attached files" }, ...recordsOf(list).map(chipOf));
}

/** @param {Passage} passage */
function drawPassage({ path, page, line, text }) {
  const place = numberOf(page) ? `, page ${page}` : numberOf(line) ? `, line ${line}` : "";
  return make("figure", {}, make("figcaption", {}, make("bdi", {}, path), place), make("blockquote", {}, text));
}

/** @param {Passage[]} list */
export function drawPassages(list) {
  const records = recordsOf(list);
  const passages = records.filter(({ text }) => textOf(text));
  const notes = new Set(records.map(({ note }) => textOf(note)).filter(Boolean));
  const paths = [...new Set(passages.map(({ path }) => path))].join(", ");
  const summary = make(
    "summary",
    {},
    `${passages.length} ${passages.length === 1 ? "passage" : "passages"} from ${paths}`,
  );
  return make(
    "div",
    { className: "passages" },
    passages.length ? make("details", {}, summary, ...passages.map(drawPassage)) : "",
    ...[...notes].map((note) => make("p", {}, note)),
  );
}
