/** One conversation in the sidebar, and what can be done to it there. */

import { changeConversation, eraseWhere } from "../storage/conversations.js";
import { open, shown } from "./conversation.js";
import { byId, iconButton, make, onEnterAndEscape, showProblem } from "./dom.js";
import { leaveSidebar } from "./drawer.js";
import { showMenu } from "./menu.js";
import { Run } from "./run.js";
import { showToast, TOAST_MS } from "./toast.js";
import { exportItems } from "./transfer.js";

/** @import {Conversation} from "../storage/conversations.js" */
/** @import {Hit} from "../storage/search.js" */

const LONGEST_TITLE = 200;

/** @param {unknown} error */
function showFailure(error) {
  leaveSidebar();
  showProblem(`This change could not be saved (${error}). Free some disk space.`);
}

/** @type {(id: string, changes: Partial<Conversation>) => Promise<void>} */
const change = (id, changes) => changeConversation(id, changes).catch(showFailure);

/** Erases the deleted chats that can no longer be brought back. */
export function eraseDeleted() {
  eraseWhere(({ deleted = Infinity }) => deleted <= Date.now() - TOAST_MS).catch(showFailure);
}

/** @param {Conversation} conversation */
async function remove({ id, title }) {
  const [run, wasOpen] = [Run.current, shown.thread.conversation.id === id];
  if (run?.thread.conversation.id === id) {
    run.stop();
    await run.ended;
    await run.thread.saved;
  }
  await changeConversation(id, { deleted: Date.now() });
  const act = () => change(id, { deleted: undefined }).then(() => (wasOpen ? open(id) : undefined));
  showToast(`Deleted “\u2068${title}\u2069”.`, { label: "Undo", act })?.focus();
  setTimeout(eraseDeleted, TOAST_MS + 100);
}

/**
 * @param {Conversation} conversation
 * @param {HTMLElement} link
 */
function rename({ id, title }, link) {
  const box = make("input", { ariaLabel: "Title", value: title, dir: "auto", maxLength: LONGEST_TITLE });
  /** @param {string} chosen */
  function end(chosen) {
    box.onblur = null;
    const hadFocus = document.activeElement === box;
    box.replaceWith(link);
    if (hadFocus) link.focus();
    change(id, chosen.trim() ? { title: chosen.trim() } : {});
  }
  box.onblur = () => end(box.value);
  onEnterAndEscape(
    box,
    () => end(box.value),
    () => end(""),
  );
  link.replaceWith(box);
  box.focus();
  box.select();
}

/**
 * @param {string} id an empty one is a new conversation
 * @param {string} [message]
 */
export function choose(id, message) {
  leaveSidebar();
  // On a phone, the focus would raise the keyboard over the chat.
  if (!id || matchMedia("(hover: hover)").matches) byId("message").focus();
  open(id, message).catch((error) => showProblem(`This chat could not be opened: ${error}`));
}

/** @param {Hit} chat */
export function drawRow(chat) {
  const { id, pinned, found } = chat;
  const title = make("span", { id: `title-${id}`, dir: "auto" }, chat.title || "Untitled");
  const link = make("a", { href: `#chat=${id}`, title: chat.title }, title);
  if (found) link.append(make("small", { dir: "auto" }, found.before, make("mark", {}, found.match), found.after));
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(id, found?.message);
  };
  const options = iconButton("dots", "Options", () =>
    showMenu(options, [
      ["pencil", "Rename", () => rename(chat, link)],
      ["pin", pinned ? "Unpin" : "Pin", () => change(id, { pinned: !pinned })],
      ...exportItems(chat),
      ["bin", "Delete", () => remove(chat).catch(showFailure)],
    ]),
  );
  options.ariaHasPopup = "menu";
  options.setAttribute("aria-describedby", title.id);
  const row = make("li", {}, link, options);
  row.dataset.id = id;
  return row;
}
