/**
 * Model files in the origin's private file system: `tabmind-models/<model>/<sha256>`.
 * A file counts only once `<sha256>.ok` stands beside it.
 */

const RECORD = "record.json";
export const CHECKED = ".ok";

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
async function filesOf(model) {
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
    const text = await (await filesOf(model)).get(RECORD)?.text();
    if (text) records.push(text);
  }
  return records;
}

/**
 * @param {string} model
 * @param {string} text
 */
export async function writeRecord(model, text) {
  const handle = await (await folderOf(model)).getFileHandle(RECORD, { create: true });
  const stream = await handle.createWritable(); // replaces the file on close, or not at all
  await stream.write(text);
  await stream.close();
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
  const folder = await folderOf(model);
  for (const name of (await filesOf(model)).keys()) {
    if (!kept.has(name.replace(CHECKED, ""))) await folder.removeEntry(name);
  }
}

/** @param {string} model */
export async function remove(model) {
  await (await root()).removeEntry(model, { recursive: true });
}
