"""Finding and launching a Chromium with WebGPU, for the benchmark and the tests."""

import os
import shutil
import sys
from typing import Any

from tabmind.errors import TabmindError

_USUAL = (
    "google-chrome",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
# Headless Chromium on Linux reaches a real GPU only through Vulkan, and hides shader-f16 on NVIDIA's.
_LINUX_GPU = (
    "--enable-features=Vulkan,VulkanFromANGLE",
    "--use-angle=vulkan",
    "--disable-vulkan-surface",
    "--enable-dawn-features=vulkan_enable_f16_on_nvidia",
)


def find_browser() -> str:
    named = os.environ.get("TABMIND_BROWSER")
    if found := next(filter(None, map(shutil.which, [named] if named else _USUAL)), None):
        return found
    problem = (
        f"TABMIND_BROWSER names {named}, which is no program" if named else "No Chrome, Chromium or Edge was found"
    )
    raise TabmindError(f"{problem}. Set TABMIND_BROWSER to the path of one.")


def has_gpu() -> bool:
    return sys.platform != "linux" or any(map(os.path.exists, ("/dev/dri/renderD128", "/dev/nvidia0")))


def launch_options(executable: str) -> dict[str, Any]:
    """Arguments for Playwright's `launch` and `launch_persistent_context`."""
    flags = ["--enable-unsafe-webgpu", "--js-flags=--expose-gc"]
    if has_gpu():
        flags += ["--enable-gpu", "--ignore-gpu-blocklist", *(_LINUX_GPU if sys.platform == "linux" else ())]
    return {"executable_path": executable, "args": flags}
