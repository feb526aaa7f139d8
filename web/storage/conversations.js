/** Conversations in IndexedDB, each a tree of messages. The database's version is the version of this format. */

import { openDB } from "../vendor/idb.js";
import { dropDraft } from "./drafts.js";
import { forget } from "./kv.js";

/** @import {Attachment, Passage} from "../ui/attachments.js" */
/** @import {Message, Notices, Stats, ToolResult} from "../ui/notices.js" */
/** @import {Overrides} from "./settings.js" */
/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {string} title
 * @property {number} updated when a message last changed
 * @property {string} leaf the last message of the branch that opens
 * @property {boolean} [pinned]
 * @property {Overrides} [settings]
 * @property {number} [deleted] when; it stays for as long as that can be undone
 */
/**
 * @typedef {Omit<ToolResult, "message"> & {failed: boolean, undone?: boolean}} Outcome
 * @typedef {Message & Placement} StoredMessage
 * @typedef {object} Placement
 * @property {string} id
 * @property {string} conversation
 * @property {string | null} parent the message that this one follows
 * @property {number} created
 * @property {number} [revision] how often it has been saved
 * @property {Attachment[]} [attachments]
 * @property {Passage[]} [passages]
 * @property {Notices["GenerationEnd"]["reason"]} [ending] absent while a reply streams
 * @property {Notices["ContextTrimmed"]} [trimmed]
 * @property {Stats} [stats]
 * @property {Notices["RunEnd"]} [run] on the last message of a run
 * @property {Outcome} [outcome] on a tool's message
 */
/** @typedef {Conversation & {messages: StoredMessage[]}} Tree */

const opening = openDB("tabmind", 1, {
  upgrade(database) {
    database.createObjectStore("conversations", { keyPath: "id" });
    database.createObjectStore("messages", { keyPath: "id" }).createIndex("conversation", "conversation");
  },
  // A newer version in another tab can upgrade only once this one lets go.
  blocking: () => opening.then((database) => database.close()),
});

// A channel does not hear itself, so this tab listens on a second one.
const [news, heard] = [new BroadcastChannel("tabmind-chats"), new BroadcastChannel("tabmind-chats")];

/** @param {() => void} listener called after any tab has changed a conversation, but not as a reply grows */
export function onChange(listener) {
  heard.addEventListener("message", listener);
}

/** @typedef {import("../vendor/idb.js").IDBPObjectStore<unknown, string[], string, "readwrite">} Store */

/**
 * All of `change` is written, or none.
 * @template T
 * @param {(conversations: Store, messages: Store) => Promise<T>} change
 * @param {boolean} announced
 */
async function write(change, announced = true) {
  const names = ["conversations", "messages"];
  const transaction = (await opening).transaction(names, "readwrite");
  const [conversations, messages] = names.map((name) => transaction.objectStore(name));
  const changing = change(conversations, messages);
  changing.catch(() => transaction.abort()).catch(() => {}); // a failed request has aborted it already
  const [result] = await Promise.all([changing, transaction.done]);
  if (announced) news.postMessage(null);
  return result;
}

/** @returns {Promise<Conversation[]>} newest first */
export async function listConversations() {
  const all = await (await opening).getAll("conversations");
  return all.filter(({ deleted }) => !deleted).sort((a, b) => b.updated - a.updated);
}

/**
 * @param {string} id
 * @returns {Promise<Tree | undefined>}
 */
export async function readTree(id) {
  const transaction = (await opening).transaction(["conversations", "messages"]);
  const [conversation, messages] = await Promise.all([
    transaction.objectStore("conversations").get(id),
    transaction.objectStore("messages").index("conversation").getAll(id),
  ]);
  return conversation && !conversation.deleted ? { ...conversation, messages } : undefined;
}

/**
 * @param {Map<string | null, StoredMessage>} messages by id
 * @param {string | null} leaf
 */
export function pathTo(messages, leaf) {
  const path = [];
  for (let message = messages.get(leaf); message; message = messages.get(message.parent)) path.push(message);
  return path.reverse();
}

/**
 * @param {string} id
 * @param {string} [leaf] by default the conversation's own
 * @returns {Promise<StoredMessage[]>} one branch
 */
export async function readMessages(id, leaf) {
  const tree = await readTree(id);
  return tree ? pathTo(new Map(tree.messages.map((message) => [message.id, message])), leaf ?? tree.leaf) : [];
}

/**
 * @param {string} id
 * @returns {Promise<StoredMessage | undefined>}
 */
export const readMessage = async (id) => (await opening).get("messages", id);

/**
 * Leaves what other tabs have added, and the stored title, pin and settings. A deleted conversation comes back.
 * @param {Tree} tree
 * @param {StoredMessage[]} changed
 * @param {boolean} announced
 * @returns {Promise<StoredMessage | undefined>} with nothing written, a reply that another tab has changed too
 */
export async function save({ messages: all, ...conversation }, changed, announced) {
  const clash = await write(async (conversations, messages) => {
    const [stored, ...before] = await Promise.all([
      conversations.get(conversation.id),
      ...changed.map(({ id }) => messages.get(id)),
    ]);
    const clash = changed.find(
      ({ role, revision }, index) => role === "assistant" && before[index] && before[index].revision !== revision,
    );
    if (clash) return clash;
    const { updated, leaf } = conversation;
    await Promise.all([
      conversations.put({ ...conversation, ...stored, updated, leaf, deleted: undefined }),
      ...(stored ? [] : all).map((message) => messages.put(message)),
      ...changed.map((message) => messages.put({ ...message, revision: (message.revision ?? 0) + 1 })),
    ]);
  }, announced);
  if (!clash) for (const message of changed) message.revision = (message.revision ?? 0) + 1;
  return clash;
}

/**
 * @param {Store} store
 * @param {string} id
 * @param {object} changes
 */
async function amend(store, id, changes) {
  const stored = await store.get(id);
  if (stored) await store.put({ ...stored, ...changes });
}

/** @type {(id: string, changes: Partial<Conversation>) => Promise<void>} */
export const changeConversation = (id, changes) => write((conversations) => amend(conversations, id, changes));

/** @type {(id: string, changes: Partial<StoredMessage>) => Promise<void>} */
export const changeMessage = (id, changes) => write((_, messages) => amend(messages, id, changes), false);

/** @type {(conversations: Store, messages: Store, id: string) => Promise<unknown>} */
async function erase(conversations, messages, id) {
  const keys = await messages.index("conversation").getAllKeys(id);
  return Promise.all([conversations.delete(id), ...keys.map((key) => messages.delete(key))]);
}

/** @param {Tree[]} trees an id that is in use fails them all, unless its conversation is deleted */
export function addAll(trees) {
  return write(async (conversations, messages) => {
    for (const { messages: all, ...conversation } of trees) {
      if ((await conversations.get(conversation.id))?.deleted) await erase(conversations, messages, conversation.id);
      await Promise.all([conversations.add(conversation), ...all.map((message) => messages.add(message))]);
    }
  });
}

/** @param {(conversation: Conversation) => boolean} isDue whether it goes for good, with its draft and KV cache */
export async function eraseWhere(isDue) {
  const erased = await write(async (conversations, messages) => {
    const ids = (await conversations.getAll()).filter(isDue).map(({ id }) => id);
    await Promise.all(ids.map((id) => erase(conversations, messages, id)));
    return ids;
  }, false);
  if (erased.length) news.postMessage(null);
  for (const id of erased) dropDraft(id);
  await Promise.all(erased.map((id) => forget(id)));
}

export async function deleteAll() {
  await eraseWhere(() => true);
  dropDraft("");
}

/** Roughly: the browser does not say what one database takes. */
export async function bytesUsed() {
  const records = await (await opening).getAll("messages");
  return new Blob(records.map((record) => JSON.stringify(record))).size;
}
