/** Keeps the app for offline use. The site build defines `BUILD` above this. Model files are not kept here. */

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const home = scope.registration.scope;
const prefix = `tabmind ${home} `;
const cacheName = prefix + BUILD.version;
const pages = BUILD.pages.map((name) => (name === "index.html" ? home : home + name));
const PAGE_WAIT_MS = 3000;

/** @param {string} version */
const appOf = (version) => `${home}app/${version}/`;

// A new version takes over at once. That harms no open tab, which asks only for its own version's paths.
scope.addEventListener("install", (event) => event.waitUntil(store().then(() => scope.skipWaiting())));
scope.addEventListener("activate", (event) => event.waitUntil(activate()));
// A tab says when it has started. The browser or the user may have cleared the cache since it was filled.
scope.addEventListener("message", (event) => event.waitUntil(Promise.allSettled([dropUnused(), store()])));
scope.addEventListener("fetch", (event) => {
  if (event.request.method !== "GET") return;
  const url = event.request.url.split(/[?#]/)[0].replace(`${home}index.html`, home);
  if (pages.includes(url)) event.respondWith(page(url, event.request).then(isolated));
  else if (url.startsWith(`${home}app/`)) event.respondWith(asset(event.request));
});

/** Adds what the cache lacks. The pages come last, so none is kept without the files that it names. */
async function store() {
  const cache = await caches.open(cacheName);
  const kept = new Set((await cache.keys()).map(({ url }) => url));
  const unused = "Suspending" in WebAssembly ? ".asyncify." : ".jspi.";
  const files = Object.entries(BUILD.files).filter(([path]) => !path.includes(unused) && !kept.has(home + path));
  await cache.addAll(files.map(([path, integrity]) => new Request(home + path, { integrity })));
  if (pages.every((url) => kept.has(url))) return;
  const responses = await Promise.all(pages.map((url) => fetch(url, { cache: "no-cache" })));
  for (const response of responses) {
    // Not by its hash, as some hosts add to the HTML that they serve.
    const versions = (await response.clone().text()).match(/(?<=app\/)[0-9a-f]{12}\b/g) ?? [];
    const isOurs = versions.every((version) => version === BUILD.version) && (versions.length || response.url !== home);
    if (!response.ok || !isOurs) throw new Error(`${response.url} is not of version ${BUILD.version}.`);
  }
  await Promise.all(responses.map((response, index) => cache.put(pages[index], response)));
}

async function activate() {
  await scope.clients.claim();
  for (const tab of await scope.clients.matchAll()) tab.postMessage({ app: appOf(BUILD.version) });
  await dropUnused();
}

/** Each open tab holds a lock that is named after its version, whose files it may yet need. */
async function dropUnused() {
  const names = await caches.keys();
  const windows = await scope.clients.matchAll({ includeUncontrolled: true });
  const { held = [] } = await navigator.locks.query();
  const apps = held.map(({ name = "" }) => name).filter((name) => name.startsWith(`${home}app/`));
  const someTabIsUnknown = windows.filter(({ url }) => url.startsWith(home)).length > apps.length;
  // Among the caches may be a version newer than this one.
  const { installing, waiting, active } = scope.registration;
  if (someTabIsUnknown || installing || waiting || (scope.serviceWorker ?? active) !== active) return;
  const others = names.filter((name) => name.startsWith(prefix) && name !== cacheName);
  const unused = others.filter((name) => !apps.includes(appOf(name.slice(prefix.length))));
  await Promise.all(unused.map((name) => caches.delete(name)));
}

/**
 * The newest page that can be had. It names its own version's files, so versions never mix.
 * @param {string} url
 * @param {Request} request
 */
async function page(url, { redirect }) {
  const kept = await caches.match(url, { cacheName, ignoreVary: true });
  const fresh = fetch(url, { cache: "no-cache", redirect });
  if (!kept) return fresh;
  /** @type {Promise<void>} */
  const tooLate = new Promise((resolve) => setTimeout(resolve, PAGE_WAIT_MS));
  const response = await Promise.race([fresh.catch(() => {}), tooLate]);
  return response && (response.ok || response.type === "opaqueredirect") ? response : kept;
}

/** @param {Request} request */
async function asset(request) {
  const response = (await caches.match(request, { ignoreVary: true })) ?? (await fetch(request));
  // A copy of a response is slower, and would lose the browser's cache of compiled code.
  return request.destination === "worker" ? isolated(response) : response;
}

/**
 * Gives the page threads for the CPU, on hosts that can't set headers.
 * @param {Response} response
 */
function isolated(response) {
  if (response.status !== 200) return response;
  const headers = new Headers(response.headers);
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  return new Response(response.body, { headers });
}
