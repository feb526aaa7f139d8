import shutil
import subprocess
import sys

from support.servers import ROOT, Server
from tabmind_server import installer


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def test_an_install_from_a_git_url_works_outside_the_checkout(tmp_path, tiny, hub, home):
    """pip builds the wheel on the way. This environment has no torch, and the newest huggingface_hub."""
    clone = tmp_path / "clone"
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, clone / name)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "all"]):
        git(clone, *arguments)
    python = installer.install(tmp_path / "env", [f"git+{clone.as_uri()}"], installer.LOCKS / "serve.txt")
    shutil.rmtree(clone, ignore_errors=sys.platform == "win32")

    shutil.copytree(tiny, hub.folder / "maker/small")
    with Server(
        "--model", "maker/small", home=home, env=hub.env, command=[python.with_name("tabmind"), "serve"]
    ) as server:
        worker = server.http.get("service-worker.js").text
        assert all(name in worker for name in ("ui/main.js", "ui/styles.css", "engine/engine.js", "python/tabmind.zip"))
        assert server.finish("small", "cpu") == server.finish("small", "known-answers") == {"state": "done"}
    [installed] = (tmp_path / "env").rglob("tabmind_bench/peers.toml")
    for package in ("export/tabmind_export", "bench/tabmind_bench"):
        for name in git(ROOT, "ls-files", package).splitlines():
            assert name.endswith(".d.ts") or (installed.parents[1] / name.partition("/")[2]).exists()
