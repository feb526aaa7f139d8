/** Two faults that make onnxruntime's attention over 32 tokens or more give wrong logits, with no error. */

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
