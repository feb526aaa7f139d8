/** Conversations in IndexedDB. The database's version is the version of this format. */

import { openDB } from "../vendor/idb.js";

/** @import {Message, Notices, RunStats, Stats, ToolResult} from "../ui/notices.js" */
/**
 * @typedef {{id: string, title: string, updated: number, leaf: string}} Conversation
 * @typedef {Omit<ToolResult, "message"> & {failed: boolean, undone?: boolean}} Outcome
 * @typedef {Message & Placement} StoredMessage
 * @typedef {object} Placement
 * @property {string} id
 * @property {string} conversation
 * @property {string | null} parent the message that this one follows
 * @property {number} created
 * @property {Notices["GenerationEnd"]["reason"]} [ending] absent while a reply streams
 * @property {Notices["ContextTrimmed"]} [trimmed]
 * @property {Stats} [stats]
 * @property {Notices["RunEnd"]} [run] on the last message of a run
 * @property {Outcome} [outcome] on a tool's message
 */

const opening = openDB("tabmind", 1, {
  upgrade(database) {
    database.createObjectStore("conversations", { keyPath: "id" });
    database.createObjectStore("messages", { keyPath: "id" }).createIndex("conversation", "conversation");
  },
  // A newer version in another tab can upgrade only once this one lets go.
  blocking: () => opening.then((database) => database.close()),
});

/** @returns {Promise<Conversation[]>} newest first */
export async function listConversations() {
  return (await (await opening).getAll("conversations")).sort((a, b) => b.updated - a.updated);
}

/**
 * @param {string} id
 * @returns {Promise<StoredMessage[]>} from the first message to the conversation's leaf
 */
export async function readMessages(id) {
  const database = await opening;
  const all = await database.getAllFromIndex("messages", "conversation", id);
  const messages = new Map(all.map((message) => [message.id, message]));
  const path = [];
  const leaf = (await database.get("conversations", id))?.leaf;
  for (let message = messages.get(leaf); message; message = messages.get(message.parent)) path.push(message);
  return path.reverse();
}

/**
 * @param {Conversation} conversation
 * @param {StoredMessage[]} messages all of it
 * @param {number} from the first message that may have changed
 * @returns {Promise<boolean>} false, with nothing written, if another tab has added to the conversation
 */
export async function save(conversation, messages, from) {
  const transaction = (await opening).transaction(["conversations", "messages"], "readwrite");
  const stored = await transaction.objectStore("conversations").get(conversation.id);
  if (stored && !messages.some(({ id }) => id === stored.leaf)) return false;
  await Promise.all([
    transaction.objectStore("conversations").put(conversation),
    ...messages.slice(stored ? from : 0).map((message) => transaction.objectStore("messages").put(message)),
    transaction.done,
  ]);
  return true;
}

/** @param {StoredMessage} message one that is stored already */
export async function update(message) {
  await (await opening).put("messages", message);
}

/** @param {string} id */
export async function deleteConversation(id) {
  const transaction = (await opening).transaction(["conversations", "messages"], "readwrite");
  const messages = transaction.objectStore("messages");
  const keys = await messages.index("conversation").getAllKeys(id);
  await Promise.all([
    ...keys.map((key) => messages.delete(key)),
    transaction.objectStore("conversations").delete(id),
    transaction.done,
  ]);
}

/** Roughly: the browser does not say what one database takes. */
export async function bytesUsed() {
  const records = await (await opening).getAll("messages");
  return new Blob(records.map((record) => JSON.stringify(record))).size;
}

export async function deleteAll() {
  const database = await opening;
  await Promise.all([database.clear("conversations"), database.clear("messages")]);
}
