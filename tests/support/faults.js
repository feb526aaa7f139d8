/** Evaluated in the worker: counts what it holds, and breaks it on request. */

(() => {
  const faults = { largestBuffer: Infinity, waits: [], stallMs: 60_000 };
  const buffers = new Map();
  const heaps = [];
  let device;
  let pyodide;
  let planned = null;
  let spoilLogits = false;

  function wrap(owner, name, around) {
    const original = owner[name];
    owner[name] = function (...values) {
      return around((...others) => original.apply(this, others.length ? others : values), values, this);
    };
  }

  function runOutOfMemory() {
    const error = new GPUOutOfMemoryError("");
    device.dispatchEvent(new GPUUncapturedErrorEvent("uncapturederror", { error }));
  }

  const hung = Promise.withResolvers();
  faults.hung = hung.promise;

  const blows = {
    "lost device": () => device.destroy(),
    "out of memory": runOutOfMemory,
    NaN: () => (spoilLogits = true),
    "uncaught error": () => reportError(new Error("Injected")),
    "silent death": () => close(),
    "fatal Python": () => new Promise(() => pyodide.runPython("import os; os.abort()")).catch(blows.hang),
    hang: () => new Promise(() => hung.resolve()),
  };
  faults.strike = (kind) => void blows[kind]();
  faults.plan = (kind, steps) => {
    planned = { kind, steps };
  };

  wrap(GPUBuffer.prototype, "mapAsync", async (run) => {
    if (planned && !planned.steps--) await blows[planned.kind]();
    return run();
  });
  wrap(GPUBuffer.prototype, "getMappedRange", (run) => {
    const range = run();
    if (spoilLogits) new Float32Array(range).fill(NaN);
    spoilLogits = false;
    return range;
  });
  wrap(GPUDevice.prototype, "createBuffer", (run, _, self) => {
    const buffer = run();
    device = self;
    buffers.set(buffer, self);
    if (buffer.size > faults.largestBuffer) {
      buffer.destroy();
      runOutOfMemory();
    }
    return buffer;
  });
  wrap(GPUBuffer.prototype, "destroy", (run, _, self) => {
    buffers.delete(self);
    run();
  });
  wrap(GPUDevice.prototype, "destroy", (run, _, self) => {
    for (const [buffer, owner] of buffers) if (owner === self) buffers.delete(buffer);
    run();
  });
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct: (Memory, values) => heaps[heaps.push(new Memory(...values)) - 1],
  });
  // The worker keeps Pyodide to itself, but reads its heap's size this way after each reply.
  wrap(Reflect, "get", (run, [target, key]) => {
    if (key === "_module" && !pyodide) {
      pyodide = target;
      pyodide._module.enable_pyproxy_allocation_tracing();
      faults.proxy = pyodide.runPython("[]"); // shows that they are counted
    }
    return run();
  });

  faults.gpuBytes = () => [...buffers.keys()].reduce((sum, { size }) => sum + size, 0);
  faults.census = () => ({
    objects: pyodide.runPython("import gc; gc.collect(); len(gc.get_objects())"),
    buffers: buffers.size,
    gpu_bytes: faults.gpuBytes(),
    py_proxies: pyodide._module.pyproxy_alloc_map.size,
    js_proxies: pyodide._module._hiwire_num_refs(),
    python_heap: pyodide._module.HEAP8.length,
    runtime_heap: heaps.reduce((sum, heap) => sum + heap.buffer.byteLength, 0),
  });

  /** Notes the waits between tries and skips them, and sends requests for shards past the mirror. */
  faults.takeOverDownloads = (shardUrl) => {
    wrap(globalThis, "setTimeout", (run, [callback, ms]) => {
      if (ms === 60_000) return run(callback, faults.stallMs);
      if (!(ms >= 500)) return run();
      faults.waits.push(ms / 1000);
      return run(callback, 1);
    });
    wrap(globalThis, "fetch", (run, [url, options]) =>
      run(String(url).endsWith("onnx_data") && String(url).includes("/small/") ? shardUrl : url, options),
    );
  };
  Object.assign(globalThis, { faults });
})();
