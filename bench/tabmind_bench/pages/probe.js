/** Evaluated in an engine's worker: counts WebGPU calls per step, and can turn dispatches into no-ops. */

(() => {
  if ("probe" in globalThis) return;
  const counts = { buffers: 0, bind_groups: 0, dispatches: 0, submits: 0 };
  const probe = { skipDispatches: false, lastStep: { ...counts }, gapsMs: /** @type {number[]} */ ([]) };

  /**
   * @param {object} prototype
   * @param {string} method
   * @param {keyof typeof counts} counter
   */
  function watch(prototype, method, counter) {
    const original = Reflect.get(prototype, method);
    /** @type {(this: object, ...values: unknown[]) => unknown} */
    const watched = function (...values) {
      counts[counter]++;
      return counter === "dispatches" && probe.skipDispatches ? undefined : original.apply(this, values);
    };
    Reflect.set(prototype, method, watched);
  }

  watch(GPUDevice.prototype, "createBuffer", "buffers");
  watch(GPUDevice.prototype, "createBindGroup", "bind_groups");
  watch(GPUQueue.prototype, "submit", "submits");
  watch(GPUComputePassEncoder.prototype, "dispatchWorkgroups", "dispatches");
  watch(GPUComputePassEncoder.prototype, "dispatchWorkgroupsIndirect", "dispatches");

  // Each step ends by reading its logits back.
  const mapAsync = GPUBuffer.prototype.mapAsync;
  GPUBuffer.prototype.mapAsync = function (...values) {
    probe.lastStep = { ...counts };
    Object.assign(counts, { buffers: 0, bind_groups: 0, dispatches: 0, submits: 0 });
    return mapAsync.apply(this, values);
  };

  // From one step's logits to the next one's inputs. In Tabmind that is Python, and the calls to and from it.
  let unmapped = 0;
  const { unmap } = GPUBuffer.prototype;
  GPUBuffer.prototype.unmap = function () {
    unmap.call(this);
    unmapped = performance.now();
  };
  const { writeBuffer } = GPUQueue.prototype;
  GPUQueue.prototype.writeBuffer = function (...values) {
    if (unmapped) probe.gapsMs.push(performance.now() - unmapped);
    unmapped = 0;
    return writeBuffer.apply(this, values);
  };
  Object.assign(globalThis, { probe });
})();
