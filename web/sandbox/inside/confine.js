/** Holds Pyodide to its memory. No browser limits a worker's JavaScript heap, so Python is kept out of it. */

/** @import {PyodideAPI} from "pyodide" */

import { DISK_BYTES, PYTHON_HEAP_BYTES } from "../limits.js";

const PAGE_BYTES = 65536;
const NODE_BYTES = 4096;
const O_APPEND = 1024;
const [ENETUNREACH, ENOSPC] = [40, 51];
// The imports that make up Emscripten's operating system. The others lead to JavaScript's objects or the browser's.
const SYSTEM = new RegExp(
  `^(${[
    "(__syscall|fd|environ|clock|ffi|_try|_maybe|_Unwind)_\\w+|_Py\\w+|stack\\w+|strptime(_l)?|__asctime_r",
    "_(abort|dlopen|dlsym|mmap|munmap|msync|tzset|timegm|mktime|localtime|gmtime|setitimer)_js",
    "emscripten_(date_now|get_now(_res)?|get_heap_max|resize_heap|runtime_keepalive_\\w+)",
    "_emscripten_(get_progname|get_now_is_monotonic|lookup_name|system|runtime_keepalive_clear)",
    "get(addrinfo|nameinfo|protobyname)|(proc_)?exit|random_get|__assert_fail|__call_sighandler|can_run_sync_js",
  ].join("|")})$`,
);

/** Beyond the limit, `malloc` fails and Python raises MemoryError. */
export function limitHeap() {
  const { grow } = WebAssembly.Memory.prototype;
  WebAssembly.Memory.prototype.grow = function (/** @type {number} */ pages) {
    if (this.buffer.byteLength + pages * PAGE_BYTES > PYTHON_HEAP_BYTES) throw new RangeError("Memory limit");
    return grow.call(this, pages);
  };
}

/**
 * Rewires the interpreter's imports. Below Python, so that `ctypes` and leftover proxies meet the same wall.
 * @param {WebAssembly.ModuleImports} imports
 * @returns {() => void} closes every way into JavaScript, for good
 */
export function gateImports(imports) {
  let isClosed = false;
  imports.__syscall_socket = () => -ENETUNREACH;
  for (const [name, original] of Object.entries(imports)) {
    if (typeof original !== "function" || SYSTEM.test(name)) continue;
    /** @param {unknown[]} values */
    const gated = (...values) => {
      if (isClosed) throw new Error(`JavaScript can't be reached from the sandbox (${name})`);
      return original(...values);
    };
    imports[name] = Object.assign(gated, original); // the linker reads a signature from each
  }
  return () => {
    isClosed = true;
  };
}

/**
 * Files and pipes live outside the heap. From here on, each byte by which one grows is counted, and never given back.
 * @param {PyodideAPI["FS"] & Record<string, any>} FS
 */
export function limitDisk(FS) {
  let spent = 0;
  /** @type {(name: string, cost: (...values: any[]) => number) => void} */
  const charge = (name, cost) => {
    const original = FS[name];
    FS[name] = (/** @type {unknown[]} */ ...values) => {
      const bytes = Math.max(cost(...values), 0);
      if (!(spent + bytes <= DISK_BYTES)) throw new FS.ErrnoError(ENOSPC);
      spent += bytes;
      return original(...values);
    };
  };
  charge("createNode", (_parent, name) => NODE_BYTES + name.length);
  charge("symlink", (target) => target.length);
  charge("doTruncate", (_stream, node, length) => length - (node.usedBytes ?? 0));
  charge("msync", ({ node }, _buffer, position, length) => position + length - node.usedBytes);
  charge("write", ({ node, flags, position: current }, _buffer, _offset, length, position = current) => {
    if (!FS.isFile(node.mode)) return FS.isChrdev(node.mode) ? 0 : length;
    return Math.max(position + length - node.usedBytes, flags & O_APPEND ? length : 0);
  });
}
