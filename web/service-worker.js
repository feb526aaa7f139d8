/** Keeps the app for offline use. The site build defines `BUILD` above this. Model files are not kept here. */

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const home = scope.registration.scope;
const prefix = `tabmind ${home} `;
const cacheName = prefix + BUILD.version;
const PAGE_WAIT_MS = 3000;

scope.addEventListener("install", (event) => event.waitUntil(install()));
scope.addEventListener("activate", (event) => event.waitUntil(activate()));
scope.addEventListener("fetch", (event) => {
  const url = event.request.url.split(/[?#]/)[0];
  if (url === home || url === `${home}index.html`) event.respondWith(page().then(isolated));
  else if (url.startsWith(`${home}app/`)) event.respondWith(asset(event.request));
});

async function install() {
  const unused = "Suspending" in WebAssembly ? ".asyncify." : ".jspi.";
  const files = Object.entries(BUILD.files).filter(([path]) => !path.includes(unused));
  const cache = await caches.open(cacheName);
  await cache.addAll([
    new Request(home, { cache: "no-cache" }),
    ...files.map(([path, integrity]) => new Request(new URL(path, home), { integrity })),
  ]);
  await scope.skipWaiting();
}

async function activate() {
  // A tab that is still open on the version before this one needs its files.
  const older = (await caches.keys()).filter((name) => name.startsWith(prefix) && name !== cacheName);
  await Promise.all(older.slice(0, -1).map((name) => caches.delete(name)));
  await scope.clients.claim();
}

/** The newest page that can be had. It names its own version's files, so versions never mix. */
async function page() {
  const signal = AbortSignal.timeout(PAGE_WAIT_MS);
  const fresh = await fetch(home, { cache: "no-cache", signal, redirect: "manual" }).catch(() => null);
  if (fresh?.ok || fresh?.type === "opaqueredirect") return fresh;
  return (await caches.match(home, { cacheName })) ?? fresh ?? Response.error();
}

/** @param {Request} request */
async function asset(request) {
  const response = (await caches.match(request, { ignoreVary: true })) ?? (await fetch(request));
  // A copy of a response would lose the browser's cache of compiled WebAssembly.
  return request.url.endsWith(".wasm") ? response : isolated(response);
}

/**
 * Gives the page threads for the CPU, on hosts that can't set headers.
 * @param {Response} response
 */
function isolated(response) {
  if (!response.ok) return response;
  const headers = new Headers(response.headers);
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  return new Response(response.body, { headers });
}
