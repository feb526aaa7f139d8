/** The open conversation: opening it, and asking the worker to go on with it. */

import { listConversations, readMessages } from "../storage/conversations.js";
import { readSettings } from "../storage/settings.js";
import { giveBack, showReplying, startComposer } from "./composer.js";
import { byId, showProblem } from "./dom.js";
import { command, on } from "./mind.js";
import { append, Run } from "./run.js";
import { drawSidebar } from "./sidebar.js";
import { showStats } from "./status.js";
import { MessageView, scrollToEnd, showMessages } from "./transcript.js";

const OPEN_KEY = "tabmind-open";

/** @type {import("./run.js").Thread} */
let thread = { id: crypto.randomUUID(), messages: [] };
let hasModel = true; // until the worker says otherwise: a stored model may be on its way

/** @param {string} id */
async function open(id) {
  stop();
  await Run.current?.ended;
  const messages = id ? await readMessages(id) : [];
  thread = { id: messages.length ? id : crypto.randomUUID(), messages };
  showProblem("");
  showMessages(messages);
  showEnding();
  await showListed();
}

function showListed() {
  sessionStorage.setItem(OPEN_KEY, thread.id);
  return drawSidebar(thread.id, open);
}

function showEnding() {
  const last = thread.messages.at(-1);
  showStats(last?.run?.stats ?? last?.stats);
  byId("paused").hidden = !(last?.role === "tool" || last?.tool_calls.length);
  byId("paused-why").textContent = last?.run?.reason === "step_limit" ? "The step limit was reached." : "";
  if (!byId("paused").hidden) scrollToEnd();
}

function requestReply() {
  const { sampling, systemPrompt, thinking, thinkingBudget, replyForm, tools, toolSource, servers } = readSettings();
  command("reply", {
    messages: thread.messages.map(({ role, content, reasoning, tool_calls, tool_call_id }) => ({
      role,
      content,
      reasoning,
      tool_calls,
      tool_call_id,
    })),
    sampling,
    options: { thinking, thinking_budget: thinkingBudget ?? undefined },
    form: replyForm,
    system_prompt: systemPrompt,
    tools: tools ? { source: toolSource, servers } : null,
  });
}

/**
 * @param {string} [text] with none, the model goes on from the last tool results
 * @returns {boolean} whether it was taken
 */
function send(text) {
  if (Run.current) return false;
  showProblem(hasModel ? "" : "Load a model first. Your text stays in the box.");
  if (!hasModel) return false;
  const before = thread.messages.length;
  if (text) new MessageView(append(thread, { role: "user", content: text }));
  requestReply();
  const run = new Run(thread, before, showListed);
  byId("paused").hidden = true;
  showReplying(true);
  scrollToEnd();
  run.ended.then(() => {
    if (!run.accepted) {
      thread.messages.length = before;
      showMessages(thread.messages);
      giveBack(text ?? "");
    }
    showEnding();
    showReplying(false);
  });
  return true;
}

function stop() {
  if (!Run.current) return;
  command("stop");
  if (!Run.current.view.message.ending) Run.current.view.showActivity("Stopping…");
}

export async function startConversation() {
  for (const type of /** @type {const} */ (["Loading", "Loaded", "Parked", "Unloaded"])) {
    on(type, () => {
      if (!hasModel) showProblem("");
      hasModel = type !== "Unloaded";
    });
  }
  // A question that waits for the model is not stored yet.
  addEventListener("beforeunload", (event) => Run.current?.accepted === false && event.preventDefault());
  byId("continue").onclick = () => send();
  startComposer(send, stop);
  await open(sessionStorage.getItem(OPEN_KEY) ?? (await listConversations())[0]?.id ?? "");
}
