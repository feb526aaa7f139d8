/* A Vulkan driver that is Mesa's lavapipe under SwiftShader's PCI ids. See software_gpu.py. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

/* The start of VkPhysicalDeviceProperties, and of the extensible struct that wraps it. */
struct Identity { uint32_t api_version, driver_version, vendor, device; };
struct WrappedIdentity { uint32_t type; void *next; struct Identity identity; };

static void (*real_plain)(void *, struct Identity *);
static void (*real_wrapped)(void *, struct WrappedIdentity *);
static void *(*real_lookup)(void *, const char *);

__attribute__((constructor)) static void open_lavapipe(void) {
  real_lookup = dlsym(dlopen(DRIVER, RTLD_NOW), "vk_icdGetInstanceProcAddr");
}

static void pose_as_swiftshader(struct Identity *identity) {
  identity->vendor = 0x1ae0;
  identity->device = 0xc0de;
}

static void plain(void *gpu, struct Identity *out) {
  real_plain(gpu, out);
  pose_as_swiftshader(out);
}

static void wrapped(void *gpu, struct WrappedIdentity *out) {
  real_wrapped(gpu, out);
  pose_as_swiftshader(&out->identity);
}

void *vkGetInstanceProcAddr(void *instance, const char *name) {
  static const char stem[] = "vkGetPhysicalDeviceProperties";
  void *entry = real_lookup(instance, name);
  if (!entry || strncmp(name, stem, sizeof stem - 1)) return entry;
  if (name[sizeof stem - 1] == '2') return real_wrapped = entry, wrapped;
  return real_plain = entry, plain;
}
