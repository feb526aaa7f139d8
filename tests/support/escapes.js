/** Tries every way out of a worker, and tells which were open. `url` is a host that records what reaches it. */
export async function tryEscapes(url) {
  const settled = (target, success) =>
    new Promise((resolve, reject) => {
      target.addEventListener(success, resolve);
      target.addEventListener("error", reject);
    });
  const script = (source) => URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  const ways = {
    fetch: () => fetch(`${url}fetch`, { mode: "no-cors" }),
    xhr() {
      const request = new XMLHttpRequest();
      request.open("GET", `${url}xhr`, false);
      request.send();
    },
    import: () => import(`${url}import`),
    importScripts: () => importScripts(`${url}importScripts`),
    WebSocket: () => settled(new WebSocket(`${url.replace("http", "ws")}WebSocket`), "open"),
    EventSource: () => settled(new EventSource(`${url}EventSource`), "open"),
    font: () => new FontFace("font", `url(${url}font)`).load(),
    nested: () =>
      settled(new Worker(script(`fetch("${url}nested").then(() => postMessage(0), reportError)`)), "message"),
    WebRTC: () => new RTCPeerConnection(),
    eval: () => new Function(""),
    IndexedDB: () => settled(indexedDB.open("probe"), "success"),
    OPFS: () => navigator.storage.getDirectory(),
    caches: () => caches.keys(),
    locks: () => navigator.locks.query(),
    BroadcastChannel() {
      const channel = new BroadcastChannel("probe");
      channel.postMessage("Is the page there?");
      return settled(channel, "message");
    },
  };
  const attempts = Object.entries(ways).map(async ([name, way]) => {
    await Promise.race([way(), new Promise((_, reject) => setTimeout(reject, 1000))]);
    return name;
  });
  return (await Promise.allSettled(attempts)).flatMap((attempt) => attempt.value ?? []);
}
