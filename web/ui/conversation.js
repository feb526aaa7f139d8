/** Which conversation is open, and keeping it in step with the store. */

import { listConversations, onChange, readTree } from "../storage/conversations.js";
import { showReplying, switchDraft } from "./composer.js";
import { announce, byId, showProblem } from "./dom.js";
import { Run } from "./run.js";
import { showStats } from "./status.js";
import { Thread } from "./thread.js";
import { Transcript } from "./transcript.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/** @import {Overrides} from "../storage/settings.js" */
/** @import {Actions} from "./turn.js" */

// This tab's place, for a reload.
const [OPEN_KEY, LEAF_KEY, SETTINGS_KEY] = ["tabmind-open", "tabmind-leaf", "tabmind-new-settings"];

/** @type {Transcript} */
export let shown;
/** @type {Set<Transcript>} those that were left while they held something that the store does not */
const away = new Set();
/** @type {(() => void)[]} */
const listeners = [];
let openings = 0;

/** @param {Transcript} transcript */
const isAhead = (transcript) => Run.current?.transcript === transcript || Boolean(transcript.thread.problem);

/** The threads that could not be saved. */
export const unsaved = () =>
  [...new Set([...away, shown])].map(({ thread }) => thread).filter(({ problem }) => problem);

/** The stored conversations, after any that only this tab's memory holds. */
export async function everyConversation() {
  const stored = await listConversations();
  const held = unsaved().map(({ conversation }) => conversation);
  return [...held.filter(({ id }) => !stored.some((chat) => chat.id === id)), ...stored];
}

/** @param {() => void} listener called when another chat is opened, and when a reply starts or ends */
export const onShown = (listener) => listeners.push(listener);

/**
 * @param {string} id an empty one is a new conversation
 * @param {string} [message] one to show, on whichever branch it is
 */
export async function open(id, message) {
  const opening = ++openings;
  const held = [shown, ...away].find((transcript) => isAhead(transcript) && transcript.thread.conversation.id === id);
  const tree = id && !held ? await readTree(id) : undefined;
  if (opening !== openings) return;
  away.add(shown);
  for (const transcript of away) if (!isAhead(transcript)) away.delete(transcript);
  shown = held ?? new Transcript(new Thread(tree), shown.actions);
  const { thread } = shown;
  if (message && !held && !thread.path.some(({ id }) => id === message)) thread.goThrough(message);
  showProblem(thread.problem);
  switchDraft(draftId(thread));
  showState();
  shown.show(message);
}

/** @param {Thread} thread */
export const draftId = (thread) => (thread.isNew ? "" : thread.conversation.id);

/** @param {StoredMessage | undefined} last */
const isCutOff = (last) => Boolean(last && (last.ending !== "stop" || last.tool_calls.length));

/** Draws what surrounds the transcript. */
export function showState() {
  const { conversation, path, isNew } = shown.thread;
  const last = path.at(-1);
  const replying = Run.current?.transcript === shown;
  sessionStorage.setItem(OPEN_KEY, conversation.id);
  sessionStorage.setItem(LEAF_KEY, replying ? "" : (last?.id ?? "")); // a reply moves the stored leaf itself
  sessionStorage.setItem(SETTINGS_KEY, JSON.stringify((isNew && conversation.settings) || {}));
  showReplying(replying);
  if (!replying) showStats(last?.run?.stats ?? last?.stats);
  byId("paused").hidden = replying || !isCutOff(last);
  byId("paused-why").textContent = last?.run?.reason === "step_limit" ? "The step limit was reached." : "";
  for (const listener of listeners) listener();
}

/** @param {StoredMessage} message */
function switchTo(message) {
  const { thread } = shown;
  const label = document.activeElement?.ariaLabel ?? "";
  thread.goThrough(message.id);
  shown.draw(message.id)?.focus(label);
  showState();
  const siblings = thread.siblings(message);
  announce(`Branch ${siblings.indexOf(message) + 1} of ${siblings.length}.`);
  thread.change({ leaf: thread.path.at(-1)?.id }).catch((error) => showProblem(`This could not be saved (${error}).`));
}

async function refresh() {
  const transcript = shown;
  if (isAhead(transcript)) return;
  const exists = await transcript.thread.refresh(() => !isAhead(transcript));
  if (transcript !== shown || isAhead(transcript)) return;
  if (!exists) return open("");
  transcript.draw();
  showState();
}

/** The open conversation's own settings. */
export const chatSettings = {
  read: () => shown.thread.conversation.settings ?? {},
  /** @param {Overrides} settings */
  async write(settings) {
    await shown.thread.change({ settings });
    showState();
  },
};

/** @param {Omit<Actions, "switchTo">} actions */
export async function startConversation(actions) {
  shown = new Transcript(new Thread(), { ...actions, switchTo });
  onChange(refresh);
  // A question that waits for the model is not stored yet.
  addEventListener("beforeunload", (event) => {
    if (Run.current?.accepted === false || unsaved().length) event.preventDefault();
  });
  const linked = new URLSearchParams(location.hash.slice(1)).get("chat");
  if (linked) history.replaceState(null, "", location.pathname + location.search);
  const [id, leaf, settings] = [OPEN_KEY, LEAF_KEY, SETTINGS_KEY].map((key) => sessionStorage.getItem(key));
  await open(linked ?? id ?? (await listConversations())[0]?.id ?? "");
  const { thread } = shown;
  if (thread.isNew) thread.conversation.settings = JSON.parse(settings ?? "{}");
  else if (leaf && !thread.path.some(({ id }) => id === leaf)) thread.goThrough(leaf);
  showState();
  shown.show();
}
