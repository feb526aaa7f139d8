const worker = new Worker(new URL("transformers-worker.js", import.meta.url), { type: "module" });

/**
 * @param {string} name
 * @param {unknown} value
 */
function call(name, value) {
  document.body.textContent = "";
  worker.postMessage({ name, value });
  return new Promise((resolve, reject) => {
    worker.onerror = (event) => reject(new Error(event.message));
    worker.onmessage = ({ data }) => {
      if (data.answer) resolve(data.answer);
      else if (data.error) reject(new Error(data.error));
      else document.body.append(data.text);
    };
  });
}

/** @param {object} question */
export const ask = (question) => call("ask", question);

/** @param {string} text */
export const encodeReply = (text) => call("encodeReply", text);
