/** What one run may use. */

export const MB = 2 ** 20;
export const WORKSPACE = "/workspace";
export const DEFAULT_SECONDS = 30;
export const START_SECONDS = 180;
export const OUTPUT_CHARACTERS = 1_000_000;
export const WORKSPACE_FILES = 2000;
export const WORKSPACE_BYTES = 100_000_000;
export const PYTHON_HEAP_BYTES = 1024 * MB;
export const SHELL_HEAP_BYTES = 256 * MB;
export const DISK_BYTES = 256 * MB;

/** @param {Iterable<Uint8Array>} contents */
export function fitsWorkspace(contents) {
  const sizes = [...contents].map((content) => content.buffer.byteLength);
  return sizes.length <= WORKSPACE_FILES && sizes.reduce((sum, size) => sum + size, 0) <= WORKSPACE_BYTES;
}
