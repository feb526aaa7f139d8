"""Sets up a Chromium whose WebGPU has shader-f16 on a Debian machine with no GPU. Run it to print the launcher.

SwiftShader, the only software adapter that Chromium accepts, has no shader-f16. Mesa's lavapipe does, so a private
Chromium folder gets lavapipe under SwiftShader's name. Debian's lavapipe is too old, hence conda-forge's.
"""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import platformdirs
from filelock import FileLock

CHROMIUM = Path("/usr/lib/chromium")
SWIFTSHADER = "libvk_swiftshader.so"
DRIVER_SOURCE = Path(__file__).with_suffix(".c")
ONE_AT_A_TIME = FileLock(platformdirs.user_cache_path("tabmind-software-gpu") / "lock")


@ONE_AT_A_TIME
def install_debian(package, program):
    if not shutil.which(program) and shutil.which("apt-get"):
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        subprocess.run([*sudo, "apt-get", "update", "-qq"], check=True, stdout=2)
        subprocess.run([*sudo, "apt-get", "install", "-qq", "-y", package], check=True, stdout=2)
    return shutil.which(program)


@ONE_AT_A_TIME
def launcher():
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not (conda and install_debian("gcc", "gcc") and install_debian("chromium", "chromium") and CHROMIUM.exists()):
        raise RuntimeError("A software GPU needs Debian's chromium, gcc and micromamba. Or set TABMIND_BROWSER.")
    root = platformdirs.user_cache_path("tabmind-software-gpu")
    libraries = root / "mesa" / "lib"
    if not (libraries / "libvulkan_lvp.so").exists():
        source = ["--override-channels", "-c", "conda-forge", "mesa-lavapipe"]
        subprocess.run([conda, "create", "-q", "-y", "-p", root / "mesa", *source], check=True, stdout=2)

    folder = root / f"chromium-{(CHROMIUM / 'chromium').stat().st_mtime_ns}"
    script = folder / "launch"
    if not script.exists():
        shutil.copytree(CHROMIUM, folder, dirs_exist_ok=True)
        # Pages are still drawn by the real SwiftShader, which is found through this file.
        icd = {
            "file_format_version": "1.0.0",
            "ICD": {"library_path": str(CHROMIUM / SWIFTSHADER), "api_version": "1.0.5"},
        }
        (folder / "vk_swiftshader_icd.json").write_text(json.dumps(icd), encoding="utf-8")
        define = f"-DDRIVER={json.dumps(str(libraries / 'libvulkan_lvp.so'))}"
        build = ["gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic", define, DRIVER_SOURCE, "-o", folder / SWIFTSHADER, "-ldl"]
        subprocess.run(build, check=True)
        command = shlex.join(["env", f"LD_LIBRARY_PATH={libraries}", str(folder / "chromium")])
        script.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        script.chmod(0o755)
    return str(script)


if __name__ == "__main__":
    print(launcher())
