/** Python, on a Pyodide of its own. `tabmind.sandbox.main` runs the job, and the two talk through files. */

/** @import {Runtime} from "../protocol.js" */

import createModule from "../../vendor/pyodide/pyodide.asm.mjs";
import { loadPyodide } from "../../vendor/pyodide/pyodide.js";
import { MB, PYTHON_HEAP_BYTES, WORKSPACE } from "../limits.js";
import { gateImports, limitDisk, limitHeap } from "./confine.js";

const OWN_CODE = "/lib/tabmind.zip";
const ENDING_BYTES = 65536;
const [ORDER, ENDING] = ["/lib/order.json", "/lib/ending.json"];

/**
 * @param {Map<string, ArrayBuffer>} binaries
 * @returns {Promise<Runtime>}
 */
export async function start(binaries) {
  const { pyodide, closeGate } = await boot(binaries);
  const { FS } = pyodide;
  FS.mkdir(WORKSPACE);
  FS.writeFile(OWN_CODE, await new Response(binaries.get("tabmind.zip")).bytes());
  pyodide.runPython(`import sys; sys.path.append("${OWN_CODE}")`);
  const main = pyodide.pyimport("tabmind.sandbox.main");
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");

  /**
   * @param {string} path
   * @returns {AsyncIterable<[string, Uint8Array]>}
   */
  async function* walk(path) {
    const { mode } = FS.lstat(path);
    if (FS.isFile(mode) && path !== WORKSPACE) yield [path.slice(WORKSPACE.length + 1), FS.readFile(path)];
    if (!FS.isDir(mode)) return;
    for (const name of FS.readdir(path)) if (name !== "." && name !== "..") yield* walk(`${path}/${name}`);
  }

  return {
    async install(archives, modules) {
      for (const archive of archives) pyodide.unpackArchive(archive, "zip", { extractDir });
      main.preload(...modules);
    },
    put(path, content) {
      FS.mkdirTree(`${WORKSPACE}/${path}`.replace(/\/[^/]*$/, ""));
      FS.writeFile(`${WORKSPACE}/${path}`, content);
    },
    async run(job, print, absent) {
      const decoder = new TextDecoder();
      /** @param {Uint8Array} bytes */
      const write = (bytes) => {
        print(decoder.decode(bytes, { stream: true }));
        return bytes.length;
      };
      pyodide.setStdout({ write });
      pyodide.setStderr({ write });
      FS.writeFile(ORDER, JSON.stringify({ job, absent, workspace: WORKSPACE, megabytes: PYTHON_HEAP_BYTES / MB }));
      FS.writeFile(ENDING, " ".repeat(ENDING_BYTES)); // room for the ending, were the disk to fill
      main.leave_javascript();
      limitDisk(FS);
      closeGate();
      let cause = "it left no result";
      try {
        runWithoutBridge(pyodide, `from tabmind.sandbox.main import run; run("${ORDER}", "${ENDING}")`);
      } catch (error) {
        cause = /** @type {Error} */ (error).message;
      }
      const ending = FS.readFile(ENDING, { encoding: "utf8" }).trim();
      return ending ? JSON.parse(ending) : { error: `Python was ended: ${cause}` };
    },
    async *files() {
      FS.ignorePermissions = true;
      if (FS.analyzePath(WORKSPACE, true).exists) yield* walk(WORKSPACE);
    },
  };
}

/** @param {Map<string, ArrayBuffer>} binaries */
async function boot(binaries) {
  limitHeap();
  // Pyodide takes its WebAssembly and its standard library from `fetch` alone.
  globalThis.fetch = async (url) =>
    new Response(binaries.get(`${url}`.replace(/.*\//, "")), { headers: { "Content-Type": "application/wasm" } });
  let closeGate = () => {};
  const pyodide = await loadPyodide({
    indexURL: "sandbox://python/",
    stdLibURL: "sandbox://python/stdlib.zip",
    lockFileContents: await new Response(binaries.get("pyodide-lock.json")).text(),
    jsglobals: {},
    env: { MPLBACKEND: "Agg", PYTHONDONTWRITEBYTECODE: "1", PYTHONINSPECT: "" },
    stdin: () => null,
    createPyodideModule: (settings) =>
      createModule({
        ...settings,
        instantiateWasm(imports, done) {
          closeGate = gateImports(imports.env);
          return settings.instantiateWasm?.(imports, done);
        },
      }),
  });
  Reflect.deleteProperty(globalThis, "fetch");
  return { pyodide, closeGate };
}

/**
 * `runPython` would pass its result through the gate.
 * @param {any} pyodide
 * @param {string} code
 */
function runWithoutBridge({ _module: module }, code) {
  module._PyGILState_Ensure();
  module._PyRun_SimpleString(module.stringToNewUTF8(code));
}
