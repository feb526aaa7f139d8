/** The list of conversations, and searching it. */

import { onChange } from "../storage/conversations.js";
import { prepareSearch, search } from "../storage/search.js";
import { choose, drawRow, eraseDeleted } from "./chat-row.js";
import { everyConversation, onShown, shown } from "./conversation.js";
import { byId, find, make, moveFocus, onEnterAndEscape, showProblem } from "./dom.js";
import { showSidebar, startDrawer } from "./drawer.js";
import { count } from "./format.js";
import { Run } from "./run.js";
import { TOAST_MS } from "./toast.js";

/** @import {Conversation} from "../storage/conversations.js" */

const PAGE = 30;
const DAY_MS = 86_400_000;
const PREPARE_SEARCH_MS = 1000;
const MONTH = new Intl.DateTimeFormat("en", { month: "long", year: "numeric" });

const list = byId("chats");
const box = find("search", HTMLInputElement);
let most = PAGE;
let drawings = 0;
let drawn = "";

const links = () => [...list.querySelectorAll("a")];

/** @param {Conversation} conversation */
function period({ pinned, updated }) {
  const days = Math.ceil((new Date().setHours(0, 0, 0, 0) - updated) / DAY_MS);
  if (pinned) return "Pinned";
  if (days <= 1) return days < 1 ? "Today" : "Yesterday";
  return days <= 7 ? "Last 7 days" : days <= 30 ? "Last 30 days" : MONTH.format(updated);
}

async function everyChat() {
  const all = (await everyConversation()).sort((a, b) => Number(b.pinned ?? false) - Number(a.pinned ?? false));
  return { hits: all.slice(0, most), total: all.length };
}

async function draw() {
  const [drawing, query] = [++drawings, box.value.trim()];
  const { hits, total } = await (query ? search(query, most) : everyChat());
  if (drawing !== drawings || list.querySelector("input")) return;
  const summary = total ? `${count(total)} found` : "Nothing found";
  byId("chats-note").textContent = query ? summary : total ? "" : "Your chats will be listed here.";
  byId("more-chats").hidden = hits.length === total;
  const groups = Map.groupBy(hits, (chat) => (query ? "" : period(chat)));
  // Rows that are replaced for nothing would drop a click or an open menu's focus.
  const key = JSON.stringify([[...groups.keys()], hits], (name, value) => (/^(updated|leaf)$/.test(name) ? 0 : value));
  if (key !== drawn) replaceRows(groups);
  drawn = key;
  markRows();
}

/** @param {Map<string, Conversation[]>} groups by heading */
function replaceRows(groups) {
  const focused = list.querySelector("li:focus-within")?.getAttribute("data-id");
  list.replaceChildren(
    ...[...groups].flatMap(([name, chats]) => [name && make("h2", {}, name), make("ul", {}, ...chats.map(drawRow))]),
  );
  if (focused)
    links()
      .find((link) => link.parentElement?.dataset.id === focused)
      ?.focus();
}

/** Only one row is a stop for Tab; the arrow keys reach the others. */
function markRows() {
  const rows = [...list.querySelectorAll("li")];
  const open = rows.find(({ dataset }) => dataset.id === shown.thread.conversation.id);
  const stop = rows.find((row) => row.contains(document.activeElement)) ?? open ?? rows[0];
  for (const row of rows) {
    row.querySelector("a")?.setAttribute("aria-current", String(row === open));
    row.ariaBusy = row !== open && row.dataset.id === Run.current?.thread.conversation.id ? "true" : null;
    for (const control of row.children) control.setAttribute("tabindex", row === stop ? "0" : "-1");
  }
}

const redraw = () => draw().catch((error) => showProblem(`Your chats could not be listed: ${error}`));

function startChat() {
  box.value = ""; // a search would hide it
  choose("");
}

/** @param {KeyboardEvent} event */
function takeShortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.code === "KeyO" && event.shiftKey) startChat();
  else if (event.code === "KeyK" && !event.shiftKey) {
    showSidebar(true);
    box.focus();
    box.select();
  } else return;
  event.preventDefault();
}

export function startSidebar() {
  startDrawer();
  onChange(redraw);
  onShown(redraw);
  addEventListener("keydown", takeShortcut);
  byId("new-chat").onclick = startChat;
  box.oninput = () => {
    most = PAGE;
    redraw();
  };
  onEnterAndEscape(box, () => links()[0]?.click());
  box.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown" && !event.isComposing) moveFocus(event, links());
    if (event.key === "Escape") event.stopPropagation(); // it empties the box
  });
  list.addEventListener("focusin", markRows);
  list.onkeydown = (event) => {
    const link = list.querySelector("li:focus-within > a");
    if (link) moveFocus(event, links(), link);
  };
  byId("more-chats").onclick = async () => {
    const firstNew = most;
    most *= 3;
    await redraw();
    links()[firstNew]?.focus();
  };
  setTimeout(prepareSearch, PREPARE_SEARCH_MS);
  // For those of a tab that closed while it could still undo.
  for (const wait of [PREPARE_SEARCH_MS, TOAST_MS]) setTimeout(eraseDeleted, wait);
}
