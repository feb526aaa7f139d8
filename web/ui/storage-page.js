/** The page of the settings that shows what takes space, and frees it. */

import { readSettings } from "../storage/settings.js";
import { byId, make } from "./dom.js";
import { fileSize } from "./format.js";
import { command, on } from "./mind.js";

/** @typedef {{bytesUsed(): Promise<number>, deleteAll(): Promise<unknown>}} Store */
/** @typedef {{name: string, loss: string, open(): Promise<Store>}} Item */

/** @type {Item[]} */
const ITEMS = [
  {
    name: "Chats",
    loss: "They can't be brought back, unless you have exported them.",
    open: () => import("../storage/conversations.js"),
  },
  {
    name: "Workspace files and undo history",
    loss: "They can't be brought back.",
    open: () => import("../storage/workspace.js"),
  },
  {
    name: "Search index of documents",
    loss: "It is made again when a document is next searched.",
    open: () => import("../documents/store.js"),
  },
  {
    name: "Saved KV caches",
    loss: "Without them, a long chat is slower to resume.",
    open: () => import("../storage/kv.js"),
  },
  {
    name: "Offline copy of the app",
    loss: "Without it Tabmind needs its server, until the next visit stores it again.",
    open: () => import("../storage/app.js"),
  },
];

/** @type {Item[]} */
let models = [];
let drawings = 0;

const listModels = () => command("list", { wishes: readSettings().wishes, refresh: false });

/** @param {import("./notices.js").Choice} choice */
function modelItem({ offer: { name }, stored_bytes }) {
  async function deleteAll() {
    if (readSettings().model === name) command("stop");
    command("delete", { model: name });
    listModels();
  }
  const open = async () => ({ bytesUsed: async () => stored_bytes, deleteAll });
  return { name: `Model ${name}`, loss: "It must be downloaded again to be used.", open };
}

/** @param {Item} item */
async function row({ name, loss, open }) {
  const bytes = await open()
    .then((store) => store.bytesUsed())
    .catch(() => null);
  const remove = make("button", { type: "button", ariaLabel: `Delete: ${name}`, disabled: bytes === 0 }, "Delete");
  remove.onclick = async () => {
    if (!confirm(`${name}: delete from this device?\n${loss}`)) return;
    byId("storage-problem").textContent = "";
    try {
      await (await open()).deleteAll();
    } catch (error) {
      byId("storage-problem").textContent = `${name} could not be deleted: ${error}`;
    }
    byId("storage-total").focus();
    await draw();
  };
  const title = make("span", {}, name, make("span", { className: "quiet" }, loss));
  return make("li", {}, title, make("span", {}, bytes === null ? "unknown" : fileSize(bytes)), remove);
}

async function draw() {
  const drawing = ++drawings;
  const [{ usage = 0, quota = 0 }, isPersistent, rows] = await Promise.all([
    navigator.storage.estimate(),
    navigator.storage.persisted(),
    Promise.all([...models, ...ITEMS].map(row)),
  ]);
  if (drawing !== drawings) return;
  byId("storage-total").textContent = `This site uses ${fileSize(usage)} of the ${fileSize(quota)} allowed.`;
  byId("storage-list").replaceChildren(...rows);
  byId("persist").hidden = isPersistent;
  byId("persistence").textContent = isPersistent
    ? "Storage is persistent: the browser won't clear it by itself."
    : "Storage is not persistent: the browser may clear it when the disk is nearly full.";
}

export function showStorage() {
  listModels(); // the answer may wait behind a reply
  draw();
}

export function startStorage() {
  on("Choices", ({ choices }) => {
    models = choices.filter(({ stored_bytes }) => stored_bytes).map(modelItem);
    if (byId("storage-page").checkVisibility()) draw();
  });
  byId("persist").onclick = async () => {
    if (await navigator.storage.persist()) return draw();
    byId("persistence").textContent = "The browser refused. Most agree once the app is installed or bookmarked.";
  };
}
