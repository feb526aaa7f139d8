/**
 * A captured graph's dispatches, noted once so that they can be submitted without the runtime.
 * The runtime would bind every KV tensor again for each token, and split the work over many submits.
 */

/** @typedef {{method: (typeof PASS_METHODS)[number], values: unknown[]}[]} Recording */

const PASS_METHODS = /** @type {const} */ ([
  "setPipeline",
  "setBindGroup",
  "dispatchWorkgroups",
  "dispatchWorkgroupsIndirect",
]);

/**
 * Shadows a method on one object, until the property is deleted.
 * @param {object} target
 * @param {string} method
 * @param {(values: unknown[], result: never) => void} listener
 */
function spy(target, method, listener) {
  const original = Reflect.get(target, method);
  Reflect.set(target, method, (/** @type {unknown[]} */ ...values) => {
    const result = original.apply(target, values);
    listener(values, /** @type {never} */ (result));
    return result;
  });
}

/**
 * @param {GPUDevice} device
 * @param {() => Promise<unknown>} run
 * @returns {Promise<Recording | null>} null if `run` did more than dispatch, as it does until the graph is captured
 */
export async function record(device, run) {
  /** @type {Recording} */
  const calls = [];
  let repeatable = true;
  const spoil = () => {
    repeatable = false;
  };
  spy(device, "createBindGroup", spoil);
  spy(device.queue, "writeBuffer", spoil);
  spy(device, "createCommandEncoder", (_, encoder) => {
    spy(encoder, "copyBufferToBuffer", spoil);
    spy(encoder, "clearBuffer", spoil);
    spy(encoder, "beginComputePass", (_, pass) => {
      for (const method of PASS_METHODS) spy(pass, method, (values) => calls.push({ method, values }));
    });
  });
  try {
    await run();
  } finally {
    Reflect.deleteProperty(device, "createBindGroup");
    Reflect.deleteProperty(device.queue, "writeBuffer");
    Reflect.deleteProperty(device, "createCommandEncoder");
  }
  return repeatable && calls.length ? calls : null;
}

/**
 * @param {Recording} recording
 * @param {GPUCommandEncoder} encoder
 */
export function replay(recording, encoder) {
  const pass = encoder.beginComputePass();
  for (const { method, values } of recording) Reflect.apply(pass[method], pass, values);
  pass.end();
}
