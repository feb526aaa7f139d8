/** Faults that raise no error: two make attention over 32 tokens or more wrong, and two hang a load. */

const UNINITIALISED = /\bvar (\w+)\s*:\s*((?:vec\d|array)<[^=;]+|[fiu](?:16|32));/g;
const SMALLEST_SUBGROUP = 8;

if (globalThis.GPUDevice) {
  // Chromium 156 does not zero a WGSL variable again on each pass of a loop, as the language requires.
  // Spelling the zero out means the same to every browser.
  const create = GPUDevice.prototype.createShaderModule;
  GPUDevice.prototype.createShaderModule = function (descriptor) {
    return create.call(this, { ...descriptor, code: descriptor.code.replace(UNINITIALISED, "var $1 = $2();") });
  };

  // The kernel reads eight lanes of a subgroup, however many there are. Without the feature, another one is used.
  const request = GPUAdapter.prototype.requestDevice;
  GPUAdapter.prototype.requestDevice = function (descriptor) {
    const narrow = (this.info.subgroupMaxSize ?? SMALLEST_SUBGROUP) < SMALLEST_SUBGROUP;
    const requiredFeatures = [...(descriptor?.requiredFeatures ?? [])];
    const kept = requiredFeatures.filter((feature) => !(narrow && feature.includes("subgroup")));
    return request.call(this, { ...descriptor, requiredFeatures: kept });
  };
}

// Chromium 156 may collect a blob's stream while a BYOB read waits on it, and the read then never ends.
// That is how onnxruntime reads weights.
/** @type {Set<ReadableStream>} */
const beingRead = new Set();
const { getReader } = ReadableStream.prototype;
Reflect.set(
  ReadableStream.prototype,
  "getReader",
  /** @type {(this: ReadableStream, options?: ReadableStreamGetReaderOptions) => unknown} */
  function (options) {
    const reader = getReader.call(this, options);
    if (options?.mode === "byob") {
      beingRead.add(this);
      Promise.allSettled([reader.closed]).then(() => beingRead.delete(this));
    }
    return reader;
  },
);

// Firefox 153 may collect a worker that is about to answer, if only its own listeners refer to it.
// That is how onnxruntime waits for its threads to start.
/** @type {Set<Worker>} */
const running = new Set();
if (globalThis.Worker) {
  globalThis.Worker = class extends Worker {
    /** @param {ConstructorParameters<typeof Worker>} values */
    constructor(...values) {
      super(...values);
      running.add(this);
    }

    terminate() {
      running.delete(this);
      super.terminate();
    }
  };
}
