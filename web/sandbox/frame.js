/** The only script of a sandbox's frame. It starts the worker, and shows the page that its process is alive. */

addEventListener("message", function start({ source, data: { loader, modules, binaries }, ports: [line, pulse] }) {
  if (source !== parent) return;
  removeEventListener("message", start);
  // A classic worker, as Chromium starts no module worker from an opaque origin's blob.
  const worker = new Worker(URL.createObjectURL(new Blob([loader], { type: "text/javascript" })));
  Object.assign(globalThis, { worker }); // or Firefox may collect it before it has read this
  worker.postMessage({ modules, binaries }, [line]);
  pulse.onmessage = () => pulse.postMessage(null);
});
