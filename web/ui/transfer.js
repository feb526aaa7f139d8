/** Import and export. `tabmind.conversations` reads and writes the files; the page lends it the store. */

import { addAll, listConversations, readMessages, readTree } from "../storage/conversations.js";
import { portable } from "../storage/settings.js";
import { everyConversation, shown, unsaved } from "./conversation.js";
import { byId, find, offerDownload, showProblem } from "./dom.js";
import { leaveSidebar } from "./drawer.js";
import { showMenu } from "./menu.js";
import { askWorker } from "./mind.js";
import { hideToast, showToast } from "./toast.js";

/** @import {Conversation, Tree} from "../storage/conversations.js" */

const LONGEST_NAME = 60;

/**
 * Settings that could send data away, or hold a token, pass in neither direction.
 * @param {Tree} tree
 */
const withPortableSettings = (tree) => ({ ...tree, settings: portable(tree.settings ?? {}) });

/** What the worker may ask of the store. */
export const chatStore = {
  chatDates: async () =>
    JSON.stringify(Object.fromEntries((await listConversations()).map(({ id, updated }) => [id, updated]))),
  /** @param {Tree[]} trees */
  addChats: (trees) => addAll(trees.map(withPortableSettings)),
};

/**
 * @param {string} activity
 * @param {() => Promise<string>} work gives its report
 */
async function attempt(activity, work) {
  showProblem(shown.thread.problem);
  showToast(activity);
  try {
    showToast(await work());
  } catch (error) {
    hideToast();
    leaveSidebar();
    showProblem(/** @type {Error} */ (error).message);
  }
}

/**
 * @param {"json" | "md"} kind
 * @param {Conversation} [only]
 */
async function exportChats(kind, only) {
  const chats = (await everyConversation()).filter(({ id }) => !only || id === only.id);
  const trees = await Promise.all(
    chats.map(async (chat) => {
      const held = unsaved().find(({ conversation }) => conversation.id === chat.id);
      if (kind === "json") return held?.tree ?? readTree(chat.id);
      return { ...chat, messages: held?.path ?? (await readMessages(chat.id)) };
    }),
  );
  const values = JSON.stringify(trees.filter((tree) => tree !== undefined).map(withPortableSettings));
  const { content, report } = /** @type {{content: BlobPart, report: string}} */ (
    await askWorker("conversations", kind === "md" ? "as_markdown" : "as_json", values)
  );
  const words = only?.title.slice(0, LONGEST_NAME).match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["tabmind", "chats"];
  offerDownload(new Blob([content]), `${words.join("-")}-${new Date().toISOString().slice(0, 10)}.${kind}`);
  return report;
}

/**
 * @param {Conversation} [only] by default, all
 * @returns {Parameters<typeof showMenu>[1]}
 */
export const exportItems = (only) => [
  ["down", "Export as Markdown", () => attempt("Exporting…", () => exportChats("md", only))],
  ["down", "Export as JSON, with the workspace", () => attempt("Exporting…", () => exportChats("json", only))],
];

export function startTransfer() {
  const picker = find("import-input", HTMLInputElement);
  byId("import").onclick = () => picker.click();
  picker.onchange = () => {
    const [file] = picker.files ?? [];
    picker.value = "";
    if (file) attempt("Importing…", async () => String(await askWorker("conversations", "take_in", file)));
  };
  byId("export").onclick = () => showMenu(byId("export"), exportItems());
}
