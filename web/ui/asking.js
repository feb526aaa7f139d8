/** Every way to ask for a reply: sending, editing, regenerating and continuing. */

import { replyFields } from "../storage/settings.js";
import { giveBack, settleDraft, startComposer } from "./composer.js";
import { draftId, shown, showState } from "./conversation.js";
import { announce, byId, showProblem } from "./dom.js";
import { command, on } from "./mind.js";
import { Run } from "./run.js";
import { showToast } from "./toast.js";
import { scrollToEnd } from "./transcript.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/** @import {Draft} from "../storage/drafts.js" */
/** @import {Thread} from "./thread.js" */

let hasModel = true; // until the worker says otherwise: a stored model may be on its way
let prepared = "";

/**
 * @param {Thread} thread
 * @param {StoredMessage[]} history
 */
function fieldsFor({ conversation }, history) {
  const messages = history.map(({ role, content, reasoning, tool_calls, tool_call_id, attachments, passages }) => ({
    role,
    content,
    reasoning,
    tool_calls,
    tool_call_id,
    attachments,
    passages,
  }));
  return { ...replyFields(conversation.settings), messages, conversation: conversation.id };
}

function mayAsk() {
  const run = Run.current;
  if (run && run.transcript !== shown) {
    showToast("Another chat is still getting its reply.", { label: "End that reply", act: () => run.stop() });
  }
  if (!run) showProblem(hasModel ? "" : "Load a model first. Your text stays in the box.");
  return !run && hasModel;
}

/**
 * @param {string | null} after the message to go on from
 * @param {{question?: Draft, resumed?: StoredMessage}} what `resumed` is a cut-off reply, which `after` then names
 * @returns {boolean} whether it was taken
 */
function ask(after, { question, resumed } = {}) {
  if (!mayAsk()) return false;
  const transcript = shown;
  const { thread } = transcript;
  const [leaf, draft] = [thread.path.at(-1)?.id ?? null, draftId(thread)];
  thread.endAt(after);
  /** @type {StoredMessage[]} */
  const added = [];
  if (question) added.push(thread.append({ role: "user", content: question.text, attachments: question.attachments }));
  if (!resumed) added.push(thread.append({ role: "assistant" }));

  const continues = Boolean(resumed?.content || resumed?.reasoning);
  const fields = fieldsFor(thread, continues ? thread.path : thread.path.slice(0, -1));
  command("reply", { ...fields, options: { ...fields.options, continues } });
  const run = new Run(transcript, added, () => {
    settleDraft(draft, transcript === shown ? draftId(thread) : null);
    showState();
  });
  showState();
  scrollToEnd();
  announce("Replying…");
  if (
    !document.activeElement?.checkVisibility({ visibilityProperty: true }) ||
    document.activeElement === document.body
  )
    byId("message").focus();

  run.ended.then(() => {
    if (run.accepted)
      announce(transcript === shown ? run.view.text || "The reply has ended." : "Another chat has its reply.");
    else {
      thread.discard(added);
      thread.endAt(leaf);
      if (question) giveBack(draft, question);
    }
    transcript.draw();
    showState();
  });
  return true;
}

/** Lets the model read the history while the user types. */
function prepare() {
  const { thread } = shown;
  const place = thread.path.at(-1)?.id ?? thread.conversation.id;
  if (Run.current || place === prepared) return;
  prepared = place;
  command("prepare", fieldsFor(thread, thread.path));
}

function goOn() {
  const last = shown.thread.path.at(-1);
  if (last) ask(last.id, last.role === "assistant" && !last.tool_calls.length ? { resumed: last } : {});
}

/** @type {Omit<import("./turn.js").Actions, "switchTo">} */
export const redoing = {
  edit: ({ parent, attachments = [] }, text) => ask(parent, { question: { text, attachments } }),
  regenerate: ({ parent }) => ask(parent),
};

export function startAsking() {
  for (const type of /** @type {const} */ (["Loading", "Loaded", "Parked", "Unloaded"])) {
    on(type, () => {
      if (!hasModel) showProblem("");
      hasModel = type !== "Unloaded";
      prepared = "";
    });
  }
  byId("continue").onclick = goOn;
  startComposer({
    send: (question) => ask(shown.thread.path.at(-1)?.id ?? null, { question }),
    stop: () => Run.current?.transcript === shown && Run.current.stop(),
    editLast: () => Run.current || shown.editLastQuestion(),
    typing: prepare,
  });
}
