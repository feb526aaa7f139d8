/** The list of conversations. */

import { deleteConversation, listConversations } from "../storage/conversations.js";
import { byId, make } from "./dom.js";

const menu = byId("menu");

/**
 * @param {string} openId
 * @param {(id: string) => Promise<void>} open an empty id is a new conversation
 */
export async function drawSidebar(openId, open) {
  /** @param {string} id */
  function choose(id) {
    menu.ariaExpanded = "false";
    byId("message").focus();
    return open(id);
  }

  menu.onclick = () => {
    menu.ariaExpanded = String(menu.ariaExpanded !== "true");
  };
  byId("new-chat").onclick = () => choose("");
  const rows = (await listConversations()).map(({ id, title }) => {
    const link = make("button", { className: "title plain", dir: "auto", ariaCurrent: String(id === openId) }, title);
    link.onclick = () => choose(id);
    const remove = make("button", { className: "plain quiet", ariaLabel: "Delete chat" }, "✕");
    remove.onclick = async () => {
      if (!confirm(`Delete “${title}”? This can't be undone.`)) return;
      if (id === openId) await open("");
      await deleteConversation(id);
      await drawSidebar(id === openId ? "" : openId, open);
    };
    return make("li", {}, link, remove);
  });
  byId("chats").replaceChildren(...rows);
}
