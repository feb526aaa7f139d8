/** Full-text search of every branch of every conversation, over a copy of their text in memory. */

import { listConversations, onChange, readMessage, readTree } from "./conversations.js";

/** @import {Conversation} from "./conversations.js" */
/** @typedef {Conversation & {found?: {message: string, before: string, match: string, after: string}}} Hit */

const BATCH = 25;
const [BEFORE, AFTER] = [24, 90];

/** @type {Map<string, {updated: number, texts: {id: string, text: string}[]}>} */
const index = new Map();
/** @type {Promise<Conversation[]>} */
let reading = Promise.resolve([]);
let isCurrent = false;
onChange(() => {
  isCurrent = false;
});

/**
 * Drops case and accents. Each character keeps its place, so a match can be cut from the original.
 * @param {string} text
 */
const fold = (text) =>
  text
    .normalize()
    .replace(/[\u00c0-\u024f\u0386-\u03ce\u1e00-\u1fff]/g, (letter) => letter.normalize("NFD")[0])
    .toLowerCase()
    .replaceAll("ς", "σ");

/** @param {Conversation} conversation */
async function read({ id, updated }) {
  const messages = (await readTree(id))?.messages.filter(({ role }) => role !== "tool") ?? [];
  index.set(id, { updated, texts: messages.map(({ id, content }) => ({ id, text: fold(content) })) });
}

async function readChanged() {
  const conversations = await listConversations();
  const listed = new Set(conversations.map(({ id }) => id));
  for (const id of index.keys()) if (!listed.has(id)) index.delete(id);
  const stale = conversations.filter(({ id, updated }) => index.get(id)?.updated !== updated);
  for (let start = 0; start < stale.length; start += BATCH)
    await Promise.all(stale.slice(start, start + BATCH).map(read));
  return conversations;
}

/** Brings the copy up to date. Called ahead, it spares the first search that wait. */
export function prepareSearch() {
  reading = isCurrent ? reading.catch(readChanged) : reading.then(readChanged, readChanged);
  isCurrent = true;
  return reading;
}

/**
 * @param {Conversation} conversation
 * @param {string[]} terms
 * @returns {Promise<Hit>}
 */
async function withExcerpt(conversation, terms) {
  const texts = index.get(conversation.id)?.texts ?? [];
  const best =
    texts.find(({ text }) => terms.every((term) => text.includes(term))) ??
    terms.map((term) => texts.find(({ text }) => text.includes(term))).find(Boolean);
  const term = terms.find((term) => best?.text.includes(term));
  if (!best || !term) return conversation;
  const content = (await readMessage(best.id))?.content.normalize() ?? "";
  const start = best.text.indexOf(term);
  const end = start + term.length;
  const before = start > BEFORE ? `…${content.slice(start - BEFORE, start)}` : content.slice(0, start);
  const found = { message: best.id, before, match: content.slice(start, end), after: content.slice(end, end + AFTER) };
  return { ...conversation, found };
}

/**
 * @param {string} query words and "quoted phrases", all of which a conversation must hold
 * @param {number} most
 * @returns {Promise<{hits: Hit[], total: number}>} newest first
 */
export async function search(query, most) {
  const terms = [...fold(query).matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);
  const matching = (await prepareSearch()).filter(({ id, title }) =>
    terms.every((term) => fold(title).includes(term) || index.get(id)?.texts.some(({ text }) => text.includes(term))),
  );
  const hits = await Promise.all(matching.slice(0, most).map((conversation) => withExcerpt(conversation, terms)));
  return { hits, total: matching.length };
}
