/** Finding the GPU. */

const GIB = 2 ** 30;

export const POWER_PREFERENCE = "high-performance";

async function requestAdapter() {
  return (await navigator.gpu?.requestAdapter({ powerPreference: POWER_PREFERENCE })) ?? null;
}

/** The fields of `tabmind.loading.plan.Device`. */
export async function describeDevice() {
  const [adapter, { quota, usage = 0 }] = await Promise.all([requestAdapter(), navigator.storage.estimate()]);
  const { vendor, architecture, device, description } = adapter?.info ?? {};
  const memory = /** @type {{deviceMemory?: number}} */ (navigator).deviceMemory;
  return {
    adapter: adapter && ([vendor, architecture, device, description].filter(Boolean).join(" ") || "unnamed GPU"),
    shader_f16: adapter?.features.has("shader-f16") ?? false,
    max_binding_bytes: adapter ? Math.min(adapter.limits.maxStorageBufferBindingSize, adapter.limits.maxBufferSize) : 0,
    // Browsers round this, and some say 8 for anything larger.
    memory_bytes: memory && memory < 8 ? memory * GIB : null,
    free_storage_bytes: quota === undefined ? null : quota - usage,
  };
}

/** @type {WeakMap<GPUDevice, string>} the first thing that went wrong on each */
export const faults = new WeakMap();

/** @param {GPUDevice} device */
function watch(device) {
  /** @param {string} fault */
  const note = (fault) => faults.has(device) || faults.set(device, fault);
  device.addEventListener("uncapturederror", ({ error }) =>
    note(error instanceof GPUOutOfMemoryError ? "The GPU ran out of memory." : error.message),
  );
  device.lost.then((info) => note(`The GPU was lost (${info.message || info.reason}).`));
  return device;
}

// The runtime asks for its device and uploads the weights in one call, which is where memory runs out first.
if (globalThis.GPUAdapter) {
  const request = GPUAdapter.prototype.requestDevice;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    return watch(await request.call(this, descriptor));
  };
}

/** The runtime's device, with the errors and the buffers that the runtime doesn't track. */
export class Gpu {
  /** @type {GPUBuffer[]} */
  #buffers = [];

  /** @param {GPUDevice} device */
  constructor(device) {
    this.device = device;
  }

  get fault() {
    return faults.get(this.device);
  }

  /**
   * @param {number} bytes
   * @param {number} usage
   */
  createBuffer(bytes, usage) {
    const buffer = this.device.createBuffer({ size: Math.ceil(bytes / 16) * 16, usage });
    this.#buffers.push(buffer);
    return buffer;
  }

  close() {
    for (const buffer of this.#buffers) buffer.destroy();
  }

  /** WebGPU reports errors on the side, and goes on with wrong results. */
  throwIfFaulty() {
    if (this.fault) throw new Error(this.fault);
  }
}
