/**
 * Saved KV caches in the origin's private file system: `tabmind-kv/<conversation>/<name>`.
 * They only save time, so a file that can't be read or written counts as absent.
 */

const ROOT = "tabmind-kv";
const absent = () => undefined;

const root = async () => (await navigator.storage.getDirectory()).getDirectoryHandle(ROOT, { create: true });

/** @param {string} conversation an imported one may have any id */
const folderName = (conversation) => `c${encodeURIComponent(conversation.toWellFormed())}`;

/** @param {string} conversation */
const folderOf = async (conversation, create = false) =>
  (await root()).getDirectoryHandle(folderName(conversation), { create });

/** @type {(conversation: string, name: string) => Promise<Blob | undefined>} */
export const get = (conversation, name) =>
  folderOf(conversation)
    .then(async (folder) => (await folder.getFileHandle(name)).getFile())
    .catch(absent);

/** @type {(conversation: string, name: string, content: Uint8Array<ArrayBuffer>) => Promise<void>} */
export const put = (conversation, name, content) =>
  folderOf(conversation, true)
    .then(async (folder) => (await folder.getFileHandle(name, { create: true })).createWritable())
    .then((stream) => new Blob([content]).stream().pipeTo(stream))
    .catch(absent);

/** @param {string} conversation */
export const names = (conversation) =>
  folderOf(conversation)
    .then((folder) => Array.fromAsync(folder.keys()))
    .catch(() => []);

/**
 * @param {string} conversation
 * @param {string[]} [only] these files, in place of all
 */
export async function forget(conversation, only) {
  const removals = only?.map(async (name) => (await folderOf(conversation)).removeEntry(name));
  await Promise.allSettled(
    removals ?? [root().then((folder) => folder.removeEntry(folderName(conversation), { recursive: true }))],
  );
}

async function usage() {
  const folders = /** @type {FileSystemDirectoryHandle[]} */ (await Array.fromAsync((await root()).values()));
  const measured = folders.map(async (folder) => {
    const handles = /** @type {FileSystemFileHandle[]} */ (await Array.fromAsync(folder.values()));
    const files = await Promise.all(handles.map((handle) => handle.getFile()));
    return {
      conversation: decodeURIComponent(folder.name.slice(1)),
      bytes: files.reduce((sum, file) => sum + file.size, 0),
      written: Math.max(0, ...files.map((file) => file.lastModified)),
    };
  });
  // Another tab may be deleting one.
  return (await Promise.allSettled(measured)).flatMap((result) =>
    result.status === "fulfilled" ? [result.value] : [],
  );
}

/** @returns {Promise<string>} JSON: each conversation and its bytes, oldest first */
export async function sizes() {
  const oldestFirst = (await usage()).sort((a, b) => a.written - b.written);
  return JSON.stringify(oldestFirst.map(({ conversation, bytes }) => [conversation, bytes]));
}

export const bytesUsed = async () => (await usage()).reduce((sum, { bytes }) => sum + bytes, 0);

export async function freeBytes() {
  const { quota = 0, usage = 0 } = await navigator.storage.estimate();
  return quota - usage;
}

export async function deleteAll() {
  await Promise.all((await usage()).map(({ conversation }) => forget(conversation)));
}
