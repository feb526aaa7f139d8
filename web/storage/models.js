/**
 * Model files in the origin's private file system: `tabmind-models/<model>/<sha256>`.
 * A file counts only once `<sha256>.ok` stands beside it, whose date is that of its last check.
 */

const RECORD = "record.json";
const TRIAL = "trial";
export const CHECKED = ".ok";
/** What a download leaves free, so that chats can still be saved. */
export const SPARE_BYTES = 2 ** 24;

/**
 * The Web Lock of whoever adds or removes a model's files.
 * @param {string} model
 */
export const lockOf = (model) => `tabmind-files ${model}`;

async function root() {
  try {
    return await (await navigator.storage.getDirectory()).getDirectoryHandle("tabmind-models", { create: true });
  } catch (cause) {
    throw new Error("This browser gives the page no file storage. If this is a private window, use a normal one.", {
      cause,
    });
  }
}

/** @param {string} model */
export async function folderOf(model) {
  return (await root()).getDirectoryHandle(model, { create: true });
}

/**
 * Reading must not bring a deleted model's folder back.
 * @param {string} model
 */
export async function filesOf(model) {
  /** @type {Map<string, File>} */
  const files = new Map();
  for await (const folder of (await root()).values()) {
    if (folder.name !== model || folder.kind !== "directory") continue;
    for await (const entry of folder.values()) {
      // Another tab may be writing or deleting the file.
      const file = entry.kind === "file" && (await entry.getFile().catch(() => null));
      if (file) files.set(entry.name, file);
    }
  }
  return files;
}

export async function readRecords() {
  const records = [];
  for await (const model of (await root()).keys()) {
    const file = (await filesOf(model)).get(RECORD);
    const text = await file?.text().catch(() => "");
    if (text) records.push(text);
  }
  return records;
}

/**
 * @param {string} model
 * @param {string} text
 */
export const writeRecord = (model, text) => write(model, RECORD, text);

/**
 * @param {string} model
 * @param {string} sha256
 */
export const markChecked = (model, sha256) => write(model, sha256 + CHECKED, "");

/**
 * @param {string} model
 * @param {string} name
 * @param {string} text
 */
async function write(model, name, text) {
  const handle = await (await folderOf(model)).getFileHandle(name, { create: true });
  const stream = await handle.createWritable(); // replaces the file on close, or not at all
  await stream.write(text);
  await stream.close();
}

/**
 * Asks for the space itself, as Chrome's `estimate()` gives a made-up quota.
 * @param {string} model
 * @param {number} bytes
 */
export async function hasRoom(model, bytes) {
  const folder = await folderOf(model);
  return navigator.locks.request(lockOf(model), { ifAvailable: true }, async (lock) => {
    if (!lock) return true; // another tab has asked already, and is downloading
    try {
      const stream = await (await folder.getFileHandle(TRIAL, { create: true })).createWritable();
      await stream.truncate(bytes + SPARE_BYTES).finally(() => stream.abort().catch(() => {}));
      return true;
    } catch (error) {
      if (isFull(error)) return false;
      throw error;
    } finally {
      await folder.removeEntry(TRIAL).catch(() => {});
    }
  });
}

/** @param {unknown} error */
export const isFull = (error) => error instanceof DOMException && error.name === "QuotaExceededError";

/**
 * @param {string} model
 * @param {string[]} names some may be gone already, or open in another tab
 */
export async function discard(model, names) {
  const folder = await folderOf(model);
  for (const name of names) await folder.removeEntry(name).catch(() => {});
}

/**
 * @param {string} model
 * @returns {Promise<string>} JSON: sizes by hash, also of files that are partly there
 */
export async function allSizes(model) {
  return JSON.stringify(Object.fromEntries([...(await filesOf(model))].map(([name, file]) => [name, file.size])));
}

/**
 * @param {string} model
 * @returns {Promise<string>} JSON: sizes by hash
 */
export async function checkedSizes(model) {
  const files = await filesOf(model);
  const checked = [...files].filter(([name]) => files.has(name + CHECKED));
  return JSON.stringify(Object.fromEntries(checked.map(([name, file]) => [name, file.size])));
}

/** @param {string} model */
export async function bytesUsed(model) {
  return [...(await filesOf(model)).values()].reduce((sum, file) => sum + file.size, 0);
}

/**
 * @param {string} model
 * @param {string} sha256
 */
export async function open(model, sha256) {
  return (await (await folderOf(model)).getFileHandle(sha256)).getFile();
}

/**
 * @param {string} model
 * @param {string} hashes JSON list
 */
export async function keepOnly(model, hashes) {
  const kept = new Set([RECORD, ...JSON.parse(hashes)]);
  await navigator.locks.request(lockOf(model), { ifAvailable: true }, async (lock) => {
    const stale = [...(await filesOf(model)).keys()].filter((name) => !kept.has(name.replace(CHECKED, "")));
    if (lock) await discard(model, stale);
  });
}

/** @param {string} model */
export async function remove(model) {
  await navigator.locks.request(lockOf(model), { ifAvailable: true }, async (lock) => {
    if (!lock) throw new Error(`Another tab is downloading ${model}. Cancel that first.`);
    await folderOf(model); // another tab may have deleted it
    await (await root()).removeEntry(model, { recursive: true });
  });
}
