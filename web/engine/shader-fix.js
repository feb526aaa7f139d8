/**
 * Chromium 156 does not zero a WGSL variable again on each pass of a loop, as the language requires. onnxruntime's
 * attention kernel for 32 tokens or more relies on that, and gives wrong logits with no error. Spelling the zero
 * out means the same to every browser.
 */

const UNINITIALISED = /\bvar (\w+)\s*:\s*((?:vec\d|array)<[^=;]+|[fiu](?:16|32));/g;

if (globalThis.GPUDevice) {
  const create = GPUDevice.prototype.createShaderModule;
  GPUDevice.prototype.createShaderModule = function (descriptor) {
    return create.call(this, { ...descriptor, code: descriptor.code.replace(UNINITIALISED, "var $1 = $2();") });
  };
}
