"""`wsfs run --host-tools`, on a home that is laid out as each installer leaves it."""

import socket

import pytest

from harness import CANARY, ROOT

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
NODE = ".nvm/versions/node/v22.1.0"
UV_PYTHON = ".local/share/uv/python/cpython-3.12.1-linux"
MISE = ".local/share/mise"

# Each program prints its name by way of a file that the real one also needs.
PROGRAMS = {
    f"{NODE}/bin/node": 'cat "${0%/*}/../include/node/name"',
    f"{NODE}/lib/node_modules/npm/bin/npm-cli.js": "node >/dev/null; echo npm",
    ".cargo/bin/rustup": 'root=${RUSTUP_HOME:-~/.rustup}; '
                         'exec "$root/toolchains/$(cat "$root/settings.toml")/bin/${0##*/}"',
    ".rustup/toolchains/stable/bin/cargo": "echo cargo",
    ".pyenv/shims/pip": 'exec "${0%/*}/../libexec/pyenv" pip',
    ".pyenv/libexec/pyenv": 'exec "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/bin/$1"',
    ".pyenv/versions/3.12/bin/pip": "echo pip",
    ".local/bin/uv": 'cat "$UV_PYTHON_INSTALL_DIR"/cpython-3.12-linux/lib/name',
    f"{UV_PYTHON}/bin/python3.12": 'cat "$1"',
    ".local/share/uv/tools/ruff/bin/ruff":
        'venv=$(dirname "$(readlink -f "$0")")/..; "$venv/bin/python" "$venv/lib/name"',
    ".local/pipx/venvs/black/bin/black": 'cat "$(dirname "$(readlink -f "$0")")/../lib/name"',
    ".local/bin/mise": 'grep -q "go = " "$MISE_GLOBAL_CONFIG_FILE"; '
                       'exec "$MISE_DATA_DIR/installs/${0##*/}/1.22/bin/${0##*/}"',
    f"{MISE}/installs/go/1.22/bin/go": "echo go",
    ".local/share/agent/versions/1.0": "echo agent",
    "project/script": "echo script",
}
FILES = {
    f"{NODE}/include/node/name": "node", ".rustup/settings.toml": "stable",
    ".pyenv/version": "3.12", f"{UV_PYTHON}/lib/name": "uv",
    ".local/share/uv/tools/ruff/pyvenv.cfg": "", ".local/share/uv/tools/ruff/lib/name": "ruff",
    ".local/pipx/venvs/black/pyvenv.cfg": "", ".local/pipx/venvs/black/lib/name": "black",
    ".config/mise/config.toml": f'[env]\r\nA = "{CANARY.strip()}"\r\n[tools]\r\ngo = "1.22"\r\n'
                                f'[vars]\r\nB = "{CANARY.strip()}"',
}
LINKS = {
    f"{NODE}/bin/npm": "../lib/node_modules/npm/bin/npm-cli.js",
    ".nvm/current": f"~/{NODE}",
    ".cargo/bin/cargo": "rustup",
    ".local/share/uv/python/cpython-3.12-linux": f"~/{UV_PYTHON}",
    ".local/share/uv/tools/ruff/bin/python":
        "~/.local/share/uv/python/cpython-3.12-linux/bin/python3.12",
    ".local/bin/ruff": "~/.local/share/uv/tools/ruff/bin/ruff",
    ".local/bin/black": "~/.local/pipx/venvs/black/bin/black",
    ".local/bin/agent": "../share/agent/versions/1.0",
    ".local/bin/not-a-program": "~/.ssh/id_ed25519",
    ".local/bin/a-directory": "~/.ssh",
    f"{MISE}/shims/go": "~/.local/bin/mise",
}
SECRETS = [
    ".cargo/credentials.toml", ".cargo/config.toml", ".npmrc", ".nvm/.npmrc", f"{NODE}/etc/npmrc",
    ".local/share/keyrings/login.keyring", ".local/share/uv/credentials/credentials.toml",
    ".local/share/agent/token", ".local/bin/.env", ".pyenv/versions/3.12/pip.conf",
    f"{MISE}/installs/node/22/etc/npmrc", ".ssh/id_ed25519", "project/notes", "lib/notes",
]
ENTRIES = [".nvm/current/bin", ".cargo/bin", ".pyenv/shims", ".local/bin", f"{MISE}/shims",
           "project", "bin", "absent/bin", "."]
COMMANDS = ["node", "npm", "cargo", "pip", "uv", "ruff", "black", "go", "agent", "script"]


@pytest.fixture
def home(runner, monkeypatch):
    for name in ("RUSTUP_HOME", "PYENV_ROOT", "MISE_DATA_DIR", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.delenv(name, raising=False)
    scratch, path = runner.scratch, runner.scratch.mkdir("home")
    scratch.mkdir(path / "bin")
    for name, script in PROGRAMS.items():
        scratch.write(path / name, f"#!/bin/sh -e\n{script}\n", 0o755)
    for name, text in FILES.items():
        scratch.write(path / name, f"{text}\n")
    for name, target in LINKS.items():
        scratch.symlink(path / name, target.replace("~", str(path)))
    for name in SECRETS:
        scratch.write(path / name, CANARY)
    search = ":".join(str(path / entry) for entry in ENTRIES)
    runner.env.update(HOME=str(path), PATH=f"{search}:relative:{SYSTEM_PATH}")
    return path


def test_the_toolchains_on_the_path_work_and_cannot_be_changed(runner, home):
    done = runner.sh("; ".join(COMMANDS), "--host-tools", "--keep-home")
    assert (done.stdout.split(), done.stderr) == (COMMANDS, "")
    assert runner.sh(f"find {home} -type f -writable", "--host-tools").stdout == ""


def test_what_lies_beside_them_does_not_come_along(runner, home):
    script = f'grep -Rsl canary {home} "$MISE_GLOBAL_CONFIG_FILE" || true'
    assert runner.sh(script, "--host-tools").stdout == ""
    assert len(runner.sh(script, f"--mount={home}:{home}").stdout.split()) > len(SECRETS)


def test_a_socket_beside_them_is_left_out(runner, home):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home / NODE / "s"))
        assert runner.sh(f"node; find {home} -type s", "--host-tools").stdout == "node\n"


def test_a_dry_run_lists_what_is_shown(runner, home):
    shown = runner.plan("--host-tools")["host_tools"]
    assert {f"{home}/.cargo/bin", f"{home}/.rustup/toolchains", f"{home}/project/script",
            f"{home}/.local/pipx/venvs/black"} <= set(shown)
    assert f"tools    {home}/.cargo/bin\n" in runner.run("--dry-run", "--host-tools").stdout
    assert runner.plan()["host_tools"] == []


def test_the_workspace_is_never_shown_without_its_rules_nor_are_its_links_followed(runner, home):
    scratch = runner.scratch
    source = scratch.mkdir(home / NODE / "lib/work")
    scratch.write(source / "bin/secret", CANARY, 0o755)
    scratch.symlink(source / "planted/bin", scratch.write("private/bin/x", CANARY, 0o755).parent)
    scratch.symlink(home / "bin/tool", source / "planted/bin/x")
    env = {"PATH": f"{source}/bin:{source}/planted/bin:{runner.env['PATH']}"}
    assert runner.sh(f"npm; grep -Rsl canary {scratch.path} || true", "--host-tools",
                     "--hide=secret", source=source, env=env).stdout == "npm\n"


def test_the_store_is_not_shown_where_it_lies_in_a_toolchain(runner, home):
    env = {"XDG_STATE_HOME": str(home / NODE / "lib/state")}
    runner.sh("echo canary >~/token", "--keep-home", env=env)
    assert runner.sh(f"npm; grep -Rsl canary {home} || true", "--host-tools",
                     env=env).stdout == "npm\n"


def test_a_toolchain_in_opt_is_shown_whole_but_for_its_credentials(runner):
    scratch = runner.scratch
    scratch.write("opt/sdk/1.0/tools/run", '#!/bin/sh\ncat /opt/sdk/1.0/data\n', 0o755)
    scratch.write("opt/sdk/1.0/data", "sdk\n")
    for name in ("opt/sdk/1.0/conf/settings.xml", "opt/sdk/.condarc", "opt/other/file"):
        scratch.write(name, CANARY)
    ROOT.run("mount", "--bind", scratch.path / "opt", "/opt")
    try:
        done = runner.sh("run; grep -Rsl canary /opt || true", "--host-tools",
                         env={"PATH": f"/opt/sdk/1.0/tools:{SYSTEM_PATH}"})
    finally:
        ROOT.run("umount", "/opt")
    assert done.stdout == "sdk\n"


def test_a_virtualenv_in_the_workspace_may_link_to_them(runner, home):
    script = f"ln -s {home}/.pyenv/versions/3.12/bin/pip pip; ./pip"
    assert runner.sh(script, "--host-tools").stdout == "pip\n"
    assert runner.sh(f"ln -s {home}/.ssh/id_ed25519 key", "--host-tools", check=False).returncode


def test_a_missing_command_that_the_host_has_names_the_flag(runner, home):
    done = runner.run(command=["cargo"], check=False)
    assert done.returncode == 127 and "Add --host-tools" in done.stderr
    assert f'the host has "cargo" at "{home}/.cargo/bin/rustup"' in done.stderr
    for command in (["no-such-program"], ["sh", "-c", "exit 127"]):
        done = runner.run(command=command, check=False)
        assert done.returncode == 127 and "--host-tools" not in done.stderr


def test_a_path_that_needs_too_many_mounts_is_named(runner, home):
    for number in range(600):
        runner.scratch.write(home / f"many/{number}", "", 0o755)
    env = {"PATH": f"{home}/many:{SYSTEM_PATH}"}
    assert f'leaves out "{home}/many"' in runner.sh("true", "--host-tools", env=env).stderr

    runner.scratch.write(home / "many/.env")
    (home / "bin").rmdir()
    (home / "many").rename(home / "bin")
    assert "would need more than 512 mounts" in runner.refusal("--host-tools")
