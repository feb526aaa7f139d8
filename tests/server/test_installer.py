import shutil

from tabmind_server import installer


def test_an_environment_whose_interpreter_is_gone_is_rebuilt_under_its_real_path(tmp_path, monkeypatch):
    run_step = installer.run_step

    def without_pip(purpose, command):
        if "venv" in command:
            run_step(purpose, [*command, "--without-pip"])

    monkeypatch.setattr(installer, "run_step", without_pip)
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real", target_is_directory=True)
    environment, lock = tmp_path / "link/tool", tmp_path / "lock.txt"
    lock.touch()
    python = installer.install(environment, ["tool"], lock)
    assert str(environment) not in (environment / "pyvenv.cfg").read_text(encoding="utf-8")

    shutil.rmtree(python.parent)
    python.parent.mkdir()
    python.symlink_to(tmp_path / "uninstalled-python")
    assert installer.install(environment, ["tool"], lock).exists()
