/** What is typed and not sent yet, by conversation; a new one has the empty id. localStorage writes before a tab can close. */

/** @typedef {{text: string, attachments: import("../ui/attachments.js").Attachment[]}} Draft */

const FORMAT = 1;

/** @param {string} id */
const key = (id) => `tabmind-draft:${id}`;

/**
 * @param {string} id
 * @returns {Draft}
 */
export const readDraft = (id) => ({ text: "", attachments: [], ...JSON.parse(localStorage.getItem(key(id)) ?? "{}") });

/** @param {string} id */
export const dropDraft = (id) => localStorage.removeItem(key(id));

/**
 * @param {string} id
 * @param {Draft} draft
 */
export function writeDraft(id, { text, attachments }) {
  if (text || attachments.length) localStorage.setItem(key(id), JSON.stringify({ format: FORMAT, text, attachments }));
  else dropDraft(id);
}
