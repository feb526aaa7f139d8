const worker = new Worker(new URL("transformers-worker.js", import.meta.url), { type: "module" });

/** @type {(question: import("./peer.js").Question) => Promise<import("./peer.js").Answer>} */
export function ask(question) {
  document.body.textContent = "";
  worker.postMessage(question);
  return new Promise((resolve, reject) => {
    worker.onerror = (event) => reject(new Error(event.message));
    worker.onmessage = ({ data }) => {
      if (data.answer) resolve({ ...data.answer, asked: data.answer.asked - performance.timeOrigin });
      else if (data.error) reject(new Error(data.error));
      else document.body.append(data.text);
    };
  });
}
