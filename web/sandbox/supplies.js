/** Fetches what a sandbox can't: its runtime, and Python's packages. */

/** @import {Kit} from "./protocol.js" */
/** @typedef {"python" | "shell"} RuntimeName */
/** @typedef {{path: string, integrity?: string}} Archive one with a hash is mirrored; the others are the app's own */
/** @typedef {{imports: string[], preload: string, distributions: Record<string, Archive[]>}} Package */

const app = new URL("../", import.meta.url);
const site = new URL("../../", app);
const KEPT_PACKAGES = `tabmind-packages ${site}`;
const MIRROR_REFUSED = 424;

const SHARED = ["sandbox/limits.js", "sandbox/inside/serve.js"];
const RUNTIMES = {
  python: {
    modules: [
      ...["pyodide.js", "pyodide.asm.mjs"].map((name) => `vendor/pyodide/${name}`),
      ...["confine.js", "python.js"].map((name) => `sandbox/inside/${name}`),
    ],
    binaries: [
      ...["pyodide.asm.wasm", "pyodide-lock.json"].map((name) => `vendor/pyodide/${name}`),
      ...["stdlib.zip", "tabmind.zip"].map((name) => `python/${name}`),
    ],
  },
  shell: {
    modules: [
      "vendor/hash-wasm.js",
      ...["diff.js", "fflate.js", "sprintf-js.js", "turndown.js"].map((name) => `vendor/bash/${name}`),
      ...["zlib.js", "meter.js"].map((name) => `sandbox/inside/${name}`),
      ...["vendor/bash/just-bash.js", "sandbox/inside/shell.js"],
    ],
    binaries: [],
  },
};

/**
 * @param {URL} url
 * @param {RequestInit} [options]
 */
async function get(url, options) {
  const response = await fetch(url, options);
  if (response.ok) return response;
  if (response.status === MIRROR_REFUSED) throw new Error(await response.text());
  const isLeftOut = response.status === 404 && !url.href.startsWith(app.href);
  throw new Error(
    isLeftOut ? "this site was built without --python-packages" : `${url} answered HTTP ${response.status}`,
  );
}

/** @param {string} path */
const text = async (path) => (await get(new URL(path, app))).text();
/**
 * Not a Blob: in Firefox, one that was sent to the sandbox reads as empty once the page has dropped it.
 * @param {string} path
 */
const bytes = async (path) => (await get(new URL(path, app))).arrayBuffer();

/**
 * @param {RuntimeName} name
 * @returns {Promise<Kit>}
 */
export async function fetchKit(name) {
  const { modules, binaries } = RUNTIMES[name];
  const paths = [...SHARED, ...modules];
  const [frame, loader, sources, contents] = await Promise.all([
    text("sandbox/frame.js"),
    text("sandbox/inside/loader.js"),
    Promise.all(paths.map(text)),
    Promise.all(binaries.map(bytes)),
  ]);
  return {
    frame,
    loader,
    modules: new Map(paths.map((path, index) => [path, sources[index]])),
    binaries: new Map(binaries.map((path, index) => [path.replace(/.*\//, ""), contents[index]])),
  };
}

/** @returns {Promise<Record<string, Package>>} */
export async function fetchCatalogue() {
  return JSON.parse(await text("python/packages.json"));
}

/**
 * Where two packages bring the same distribution, the later one's is taken.
 * @param {Package[]} packages
 */
export function fetchArchives(packages) {
  /** @type {Package["distributions"]} */
  const distributions = Object.assign({}, ...packages.map((entry) => entry.distributions));
  const archives = Object.values(distributions).flat();
  return Promise.all(archives.map(({ path, integrity }) => (integrity ? mirrored(path, integrity) : bytes(path))));
}

/**
 * @param {string} path
 * @param {string} integrity
 */
async function mirrored(path, integrity) {
  const url = new URL(path, site);
  const cache = await caches.open(KEPT_PACKAGES);
  const kept = await cache.match(url);
  if (kept) return kept.arrayBuffer();
  // Not fetch's own `integrity`, which would hide the server's reason for a refusal.
  const wheel = await (await get(url, { cache: "no-store" })).arrayBuffer();
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", wheel));
  if (`sha256-${btoa(String.fromCharCode(...digest))}` !== integrity)
    throw new Error(`${url} does not match its pinned hash`);
  const folder = new URL(".", url).href;
  for (const old of await cache.keys()) if (!old.url.startsWith(folder)) await cache.delete(old);
  await cache.put(url, new Response(wheel));
  return wheel;
}
