/** The app's own files in this browser: the service worker's caches, and the sandbox's packages. */

const site = new URL("../../../", import.meta.url).href;

const names = async () => (await caches.keys()).filter((name) => name.match(/^tabmind\S* (\S+)/)?.[1] === site);

export async function bytesUsed() {
  const kept = await Promise.all((await names()).map(async (name) => (await caches.open(name)).matchAll()));
  const blobs = await Promise.all(kept.flat().map((response) => response.blob()));
  return blobs.reduce((sum, { size }) => sum + size, 0);
}

export async function deleteAll() {
  await Promise.all((await names()).map((name) => caches.delete(name)));
}
