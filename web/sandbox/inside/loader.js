/** The worker's first script. Nothing can be fetched here, so it links the modules it is sent through blob URLs. */

self.onmessage = async ({ data: { modules, binaries }, ports: [line] }) => {
  self.onmessage = null;
  /** @type {Map<string, string>} */
  const urls = new Map();
  /** @param {string} path */
  const stem = (path) => path.replace(/^.*[/:]|\.m?js$/g, "");
  /** @type {(clause: string, specifier: string) => string} */
  const link = (clause, specifier) => (urls.has(stem(specifier)) ? `from "${urls.get(stem(specifier))}"` : clause);
  let entry = "";
  for (const [path, source] of modules) {
    const linked = source.replace(/\bfrom ?"([\w./:-]+)"/g, link);
    entry = URL.createObjectURL(new Blob([linked], { type: "text/javascript" }));
    urls.set(stem(path), entry);
  }
  try {
    const [{ serve }, { start }] = await Promise.all([import(`${urls.get("serve")}`), import(entry)]);
    serve(line, await start(binaries));
  } catch (error) {
    line.postMessage({ type: "ended", error: `The sandbox could not start: ${error}` });
  }
};
