/** The open conversation: sends it to the worker, and draws and stores the reply as it streams. */

import { listConversations, readMessages, save } from "../storage/conversations.js";
import { readSettings } from "../storage/settings.js";
import { giveBack, showReplying, startComposer } from "./composer.js";
import { showProblem } from "./dom.js";
import { count } from "./format.js";
import { command, on } from "./mind.js";
import { drawSidebar } from "./sidebar.js";
import { showStats } from "./status.js";
import { MessageView, scrollToEnd, showMessages } from "./transcript.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/**
 * @typedef {object} Turn
 * @property {StoredMessage} question
 * @property {MessageView} view of the reply
 * @property {boolean} accepted whether the worker has found that the question fits
 * @property {number} savedAt
 * @property {PromiseWithResolvers<void>} ended
 */

const SAVE_MS = 500;
const TITLE_LENGTH = 80;

let openId = "";
/** @type {StoredMessage[]} */
let messages = [];
/** @type {Turn | null} */
let turn = null;
let hasModel = true; // until the worker says otherwise: a stored model may be on its way

/** @param {string} id */
async function open(id) {
  stop();
  await turn?.ended.promise;
  messages = id ? await readMessages(id) : [];
  openId = messages.length ? id : "";
  sessionStorage.setItem("tabmind-open", openId);
  showProblem("");
  showMessages(messages);
  showStats(messages.at(-1)?.stats);
  await drawSidebar(openId, open);
}

/**
 * @param {StoredMessage["role"]} role
 * @param {string} content
 */
function append(role, content) {
  const parent = messages.at(-1)?.id ?? null;
  /** @type {StoredMessage} */
  const message = {
    id: crypto.randomUUID(),
    conversation: openId,
    parent,
    role,
    content,
    reasoning: "",
    created: Date.now(),
  };
  messages.push(message);
  return message;
}

/** @param {string} text */
function send(text) {
  if (turn) return false;
  showProblem(hasModel ? "" : "Load a model first. Your text stays in the box.");
  if (!hasModel) return false;
  openId ||= crypto.randomUUID();
  const question = append("user", text);
  const { sampling, thinking, systemPrompt } = readSettings();
  const history = messages.map(({ role, content, reasoning }) => ({ role, content, reasoning }));
  command("reply", { messages: history, sampling, thinking, system_prompt: systemPrompt });
  new MessageView(question);
  const view = new MessageView(append("assistant", ""), true);
  turn = { question, view, accepted: false, savedAt: 0, ended: Promise.withResolvers() };
  showReplying(true);
  scrollToEnd();
  return true;
}

function stop() {
  if (!turn) return;
  command("stop");
  turn.view.showActivity("Stopping…");
}

/**
 * @param {Turn} current
 * @param {StoredMessage[]} changed
 */
async function store(current, changed) {
  current.savedAt = performance.now();
  const title = messages[0].content.trim().slice(0, TITLE_LENGTH).replace(/\s+/g, " ").toWellFormed();
  try {
    await save({ id: openId, title, updated: Date.now(), leaf: current.view.message.id }, changed);
  } catch (error) {
    showProblem(`This chat could not be saved (${error}). Copy what you need, and free some disk space.`);
  }
}

/** @param {(reply: StoredMessage) => void} change */
function grow(change) {
  if (!turn) return;
  change(turn.view.message);
  turn.view.update();
  if (performance.now() - turn.savedAt > SAVE_MS) store(turn, [turn.view.message]);
}

function end() {
  if (!turn) return;
  const current = turn;
  turn = null;
  if (current.accepted) {
    current.view.finish();
    store(current, [current.question, current.view.message]).then(current.ended.resolve);
  } else {
    messages.splice(-2);
    showMessages(messages);
    giveBack(current.question.content);
    current.ended.resolve();
  }
  showReplying(false);
}

/** @param {string} error */
export function failReply(error) {
  showProblem(error);
  end();
}

export async function startConversation() {
  on("GenerationStart", async () => {
    if (!turn) return;
    turn.accepted = true;
    sessionStorage.setItem("tabmind-open", openId);
    await store(turn, [turn.question, turn.view.message]);
    await drawSidebar(openId, open);
  });
  on("ContextTrimmed", (event) => grow((reply) => Object.assign(reply, { droppedTurns: event.dropped_turns })));
  on("PrefillProgress", ({ done, total }) =>
    turn?.view.showActivity(`Reading ${count(done)} of ${count(total)} tokens`),
  );
  on("ThinkingDelta", ({ text }) => grow((reply) => Object.assign(reply, { reasoning: reply.reasoning + text })));
  on("TextDelta", ({ text }) => grow((reply) => Object.assign(reply, { content: reply.content + text })));
  on("GenerationProgress", ({ stats }) => showStats(stats));
  on("GenerationEnd", ({ reason, stats }) => {
    grow((reply) => Object.assign(reply, { ending: reason, stats }));
    if (turn?.accepted) showStats(stats);
    end();
  });
  on("ReplyFailed", ({ error }) => failReply(error));
  for (const type of /** @type {const} */ (["Loading", "Loaded", "Parked", "Unloaded"])) {
    on(type, () => {
      if (!hasModel) showProblem("");
      hasModel = type !== "Unloaded";
    });
  }
  // A question that waits for the model is not stored yet.
  addEventListener("beforeunload", (event) => turn?.accepted === false && event.preventDefault());

  await open(sessionStorage.getItem("tabmind-open") ?? (await listConversations())[0]?.id ?? "");
  startComposer(send, stop);
}
