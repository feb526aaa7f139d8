/** Posts to an MCP server that the user added. */

const MAX_CHARACTERS = 10_000_000;

/**
 * @param {string} url
 * @param {string} headers JSON
 * @param {string} body
 * @param {AbortSignal} signal
 * @returns {Promise<string>} JSON: the fields of `tabmind.tools.mcp.Answer`
 */
export async function post(url, headers, body, signal) {
  const response = await fetch(url, {
    method: "POST",
    headers: JSON.parse(headers),
    body,
    signal,
    credentials: "omit",
    redirect: "error",
    referrerPolicy: "no-referrer",
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    text += part.value;
    if (text.length > MAX_CHARACTERS) throw new Error(`its answer is over ${MAX_CHARACTERS} characters`);
  }
  return JSON.stringify({ status: response.status, headers: Object.fromEntries(response.headers), text });
}
