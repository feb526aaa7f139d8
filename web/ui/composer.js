/** The message box, its draft and its buttons. */

import { dropDraft, readDraft, writeDraft } from "../storage/drafts.js";
import { isReading, pending, setPending, startAttachments } from "./attachments.js";
import { byId, find, fitHeight, onEnterAndEscape, showProblem } from "./dom.js";

/** @import {Draft} from "../storage/drafts.js" */

const box = find("message", HTMLTextAreaElement);
const form = find("composer", HTMLFormElement);

/** @type {string | null} the conversation whose draft is in the box; none until the first has opened */
let owner = null;
let sent = "";

/** @returns {Draft} */
const typed = () => ({ text: box.value, attachments: pending() });

/**
 * @param {string | null} id
 * @param {Draft} draft
 */
function keep(id, draft) {
  try {
    if (id !== null) writeDraft(id, draft);
  } catch (error) {
    showProblem(`This draft could not be saved (${error}), so a reload would lose it.`);
  }
}

/**
 * @param {Draft} draft
 * @param {string | null} id whose it is
 */
function fill({ text, attachments }, id) {
  owner = null; // so that filling is not taken for a change
  box.value = text;
  setPending(attachments);
  fitHeight(box);
  owner = id;
}

/** @type {(first: Draft, second: Draft) => Draft} */
const joined = (first, second) => ({
  text: [first.text, second.text].filter(Boolean).join("\n\n"),
  attachments: [...first.attachments, ...second.attachments],
});

/** @param {string} id */
export function switchDraft(id) {
  if (id === owner) return;
  // The box takes typing before any script has run.
  const draft = owner === null && box.value !== readDraft(id).text ? joined(readDraft(id), typed()) : readDraft(id);
  fill(draft, id);
  keep(id, draft);
}

/**
 * A sent message stays in the stored draft until its reply begins.
 * @param {string} id the draft that it was sent from
 * @param {string | null} successor the id of its conversation now, if that is still open
 */
export function settleDraft(id, successor) {
  if (successor !== null || readDraft(id).text === sent) dropDraft(id);
  owner = successor ?? owner;
  keep(owner, typed());
}

/**
 * @param {string} id
 * @param {Draft} refused goes before whatever has been typed since
 */
export function giveBack(id, refused) {
  const since = id === owner ? typed() : readDraft(id);
  const draft = since.text === refused.text ? refused : joined(refused, since);
  if (id === owner) fill(draft, id);
  keep(id, draft);
}

/** @param {boolean} replying */
export function showReplying(replying) {
  const leaving = byId(replying ? "send" : "stop");
  if (document.activeElement === leaving) box.focus();
  byId("send").hidden = replying;
  byId("stop").hidden = !replying;
}

/**
 * @param {object} handlers
 * @param {(draft: Draft) => boolean} handlers.send says whether it took the draft
 * @param {() => void} handlers.stop
 * @param {() => void} handlers.editLast
 * @param {() => void} handlers.typing
 */
export function startComposer({ send, stop, editLast, typing }) {
  startAttachments(() => keep(owner, typed()));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (isReading()) return showProblem("A file is still being read. Send again once it is ready.");
    const draft = typed();
    if (owner === null || !(draft.text.trim() || draft.attachments.length) || !send(draft)) return;
    sent = draft.text;
    fill({ text: "", attachments: [] }, owner);
  };
  box.oninput = () => {
    fitHeight(box);
    keep(owner, typed());
    typing();
  };
  onEnterAndEscape(box, () => byId("send").click());
  box.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowUp" || box.value || event.isComposing) return;
    event.preventDefault();
    editLast();
  });
  byId("stop").onclick = stop;
  addEventListener("keydown", (event) => {
    const isTaken =
      event.defaultPrevented || event.isComposing || document.querySelector("dialog[open], :popover-open");
    if (event.key === "Escape" && !isTaken) stop();
  });
}
