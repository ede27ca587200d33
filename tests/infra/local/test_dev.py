import subprocess

from infra.local import dev, programs


def test_a_shell_with_no_kubectl_gets_the_fetched_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a user's $cache"))
    kubectl = programs.PACKAGES["kubectl"].folder / "kubectl"
    kubectl.parent.mkdir(parents=True)
    kubectl.touch(0o755)
    script = f'{dev._kubectl_on_path()}command -v kubectl; echo "$PATH"'
    found = subprocess.check_output(["/bin/sh", "-c", script], text=True)
    assert found.splitlines() == [str(kubectl), f"{tmp_path}:{kubectl.parent}"]


def test_a_users_own_kubectl_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "kubectl").touch(0o755)
    assert dev._kubectl_on_path() == ""


def test_a_failed_fetch_of_kubectl_is_only_a_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a file"))
    (tmp_path / "a file").touch()
    assert dev._kubectl_on_path() == ""
    assert "Install kubectl" in capsys.readouterr().err
