/** Posts to an MCP server that the user added. */

const MAX_CHARACTERS = 10_000_000;

/**
 * @param {string} url
 * @param {string} headers JSON
 * @param {string} body an empty one makes it a GET
 * @param {AbortSignal} signal
 * @returns {Promise<string>} JSON: the fields of `tabmind.tools.mcp.Answer`
 */
export async function post(url, headers, body, signal) {
  /** @param {string} body */
  const send = (body) =>
    fetch(url, {
      ...(body && { method: "POST", body }),
      headers: JSON.parse(headers),
      signal,
      cache: "no-store",
      credentials: "omit",
      redirect: "error",
      referrerPolicy: "no-referrer",
    });
  const response = await send(body);
  const isStream = /^text\/event-stream/i.test(response.headers.get("Content-Type") ?? "");
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  // What a broken stream has brought tells where to resume it.
  const read = () => reader?.read().catch((error) => (isStream && !signal.aborted ? undefined : Promise.reject(error)));
  const messagesIn = streamReader();
  let text = "";
  for (let part = await read(); part && !part.done; part = await read()) {
    text += part.value;
    if (text.length > MAX_CHARACTERS) throw new Error(`its answer is over ${MAX_CHARACTERS} characters`);
    const messages = isStream ? messagesIn(part.value) : [];
    // The server may wait for the answer to a ping, and may keep the stream open after its own answer.
    for (const { id } of messages.filter((message) => message.method === "ping")) {
      await send(JSON.stringify({ jsonrpc: "2.0", id, result: {} }));
    }
    if (messages.some((message) => message.result || message.error)) break;
  }
  return JSON.stringify({ status: response.status, headers: Object.fromEntries(response.headers), text });
}

/** @returns {(text: string) => Record<string, unknown>[]} the messages that each further piece of a stream completes */
function streamReader() {
  let [line, data] = ["", ""];
  return (text) => {
    const messages = [];
    const [first, ...others] = text.replaceAll("\r", "").split("\n");
    line += first;
    for (const next of others) {
      if (line.startsWith("data:")) data += line.slice("data:".length);
      if (!line) {
        try {
          messages.push(...[JSON.parse(data)].flat().filter(Boolean));
        } catch {} // such as the empty event that opens a stream
        data = "";
      }
      line = next;
    }
    return messages;
  };
}
