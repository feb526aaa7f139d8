/** The rows of MCP servers in the settings. */

import { byId, make } from "./dom.js";

/** @import {McpServer} from "../storage/settings.js" */

/** @type {Set<() => McpServer>} */
const serverRows = new Set();

/** @param {McpServer} server */
export function addServerRow(server) {
  const url = make("input", { type: "url", pattern: "https?://.+", required: true, value: server.url });
  const token = make("input", { type: "password", autocomplete: "off", value: server.token });
  const ask = make("input", { type: "checkbox", checked: server.ask });
  const remove = make("button", { type: "button" }, "Remove");
  const row = make(
    "fieldset",
    {},
    make("label", {}, "Server URL", url),
    make("label", {}, "Bearer token, if it needs one", token),
    make("label", { className: "switch" }, ask, "Ask before each call"),
    remove,
  );
  const read = () => ({ url: url.value, token: token.value.trim(), ask: ask.checked });
  remove.onclick = () => {
    serverRows.delete(read);
    row.remove();
  };
  serverRows.add(read);
  byId("servers").append(row);
}

/** @param {McpServer[]} servers */
export function showServers(servers) {
  serverRows.clear();
  byId("servers").replaceChildren();
  servers.forEach(addServerRow);
}

export const enteredServers = () => [...serverRows].map((read) => read());
