"""The shipped units and fstab lines, under a real systemd."""

import pytest

from harness import CHECKOUT, WSFS, wait_for

pytestmark = pytest.mark.once

EXAMPLES = CHECKOUT / "mnt-examples/systemd"


class Deployment:
    """One of the shipped ways to serve /srv/app."""

    def __init__(self, machine, actor, unit, mountpoint):
        self.machine, self.actor, self.unit, self.mountpoint = machine, actor, unit, mountpoint
        self.scope = ["--user"] if actor is machine.user else []

    def systemctl(self, *arguments, **options):
        return self.actor.run("systemctl", *self.scope, *arguments, self.unit, **options)

    def mounts(self):
        table = self.machine.root.run("findmnt", "-rn", "-o", "TARGET,FSTYPE,SOURCE").stdout
        return [line for line in table.splitlines() if line.startswith(f"{self.mountpoint} ")]

    def assert_serving(self):
        assert self.mounts() == [f"{self.mountpoint} fuse.wsfs /srv/app"]
        assert self.actor.sh("cat greeting; echo reply >reply", cwd=self.mountpoint) == "hello\n"
        assert self.machine.root.sh("cat reply; rm reply", cwd="/srv/app") == "reply\n"
        refusals = self.actor.run("sh", "-c", "cat .env; touch deploy/new", cwd=self.mountpoint,
                                  check=False).stderr
        assert "No such file" in refusals and "Read-only" in refusals


def daemons(machine):
    return machine.root.run("pgrep", "^wsfs", check=False).stdout.split()


def mount_unit(machine):
    machine.install(EXAMPLES / "mnt-app.mount", "/etc/systemd/system/mnt-app.mount")
    return Deployment(machine, machine.root, "mnt-app.mount", "/mnt/app")


def fstab_line(machine):
    machine.install(EXAMPLES / "fstab", "/etc/fstab")
    return Deployment(machine, machine.root, "mnt-app.mount", "/mnt/app")


def fstab_line_with_a_subtype(machine):
    machine.root.sh("echo /srv/app /mnt/app fuse.wsfs preset=agent,protect=/deploy/ >/etc/fstab")
    return Deployment(machine, machine.root, "mnt-app.mount", "/mnt/app")


def system_service(machine):
    machine.install(EXAMPLES / "wsfs@.service", "/etc/systemd/system/wsfs@.service")
    machine.install(EXAMPLES / "state.conf", "/etc/systemd/system/wsfs@.service.d/state.conf")
    machine.install(EXAMPLES / "app.conf", "/etc/wsfs/mounts/app.conf")
    return Deployment(machine, machine.root, "wsfs@app.service", "/run/workspaces/app")


def user_service(machine):
    user = machine.user
    machine.install(EXAMPLES / "wsfs@.service", "/etc/systemd/user/wsfs@.service")
    machine.install(EXAMPLES / "app.conf",
                    f"{user.environment()['HOME']}/.config/wsfs/mounts/app.conf")
    machine.root.run("systemctl", "start", f"user@{user.uid}.service")
    return Deployment(machine, user, "wsfs@app.service", f"/run/user/{user.uid}/workspaces/app")


@pytest.fixture(autouse=True)
def workspace(machine):
    machine.install(WSFS, WSFS)
    machine.root.sh("""
        rm -rf /srv && mkdir -p /srv/app/deploy && cd /srv/app
        echo hello >greeting
        echo secret >.env
        chown -R tester: .
    """)
    yield
    print(machine.root.sh("journalctl --no-pager --lines=40"))


SHIPPED = [mount_unit, fstab_line, system_service, user_service]


@pytest.fixture(params=SHIPPED)
def deployment(request, machine):
    deployed = request.param(machine)
    machine.root.run("systemctl", "daemon-reload")
    return deployed


@pytest.mark.parametrize("deployment", [*SHIPPED, fstab_line_with_a_subtype], indirect=True)
def test_it_starts_restarts_and_stops(machine, deployment):
    deployment.systemctl("start")
    deployment.assert_serving()
    first = daemons(machine)
    assert first

    deployment.systemctl("restart")
    deployment.assert_serving()
    wait_for(lambda: not set(daemons(machine)) & set(first), "the first daemon to end")

    deployment.systemctl("stop")
    assert deployment.mounts() == []
    assert deployment.systemctl("is-active", check=False).stdout == "inactive\n"
    wait_for(lambda: not daemons(machine), "the daemon to end")


def test_a_refused_source_shows_its_reason_in_the_journal(machine, deployment):
    machine.root.sh("mv /srv/app /srv/moved; ln -s moved /srv/app")
    assert deployment.systemctl("start", check=False).returncode != 0
    wait_for(lambda: '"app" is a symlink to "moved"' in machine.root.sh("journalctl --no-pager"))
    assert deployment.mounts() == []


@pytest.mark.parametrize("deployment", [mount_unit], indirect=True)
def test_a_reload_stacks_no_mount(deployment):
    deployment.systemctl("start")
    deployment.systemctl("reload", check=False)
    deployment.assert_serving()


@pytest.mark.parametrize("deployment", [system_service, user_service], indirect=True)
def test_a_killed_service_comes_back_and_a_stopped_one_leaves_no_directory(machine, deployment):
    def state():
        return set(deployment.systemctl("show", "-p", "NRestarts,SubState").stdout.split())

    deployment.systemctl("start")
    deployment.systemctl("kill", "--signal=KILL")
    wait_for(lambda: state() == {"NRestarts=1", "SubState=running"})
    deployment.assert_serving()

    deployment.systemctl("stop")
    assert machine.root.run("test", "-e", deployment.mountpoint, check=False).returncode == 1


@pytest.mark.parametrize("deployment, configuration, state", [
    (system_service, "/etc", "/var/lib"), (user_service, "~tester/.config", "~/.local/state"),
], indirect=["deployment"])
def test_a_service_keeps_a_journal(machine, deployment, configuration, state):
    machine.root.sh(f"echo OPTIONS=--journal=strict >>{configuration}/wsfs/mounts/app.conf")
    deployment.systemctl("start")
    assert deployment.actor.sh(f"""
        rm {deployment.mountpoint}/greeting; cd /srv/app; wsfs mark; wsfs undo
        test -d {state}/wsfs/app-*/journal/1; cat greeting""") == "hello\n"


def test_the_other_fstab_lines_mount(machine):
    machine.install(EXAMPLES / "fstab", "/etc/fstab")
    output = machine.root.sh("""
        id dev >/dev/null 2>&1 || useradd dev
        cp -r /srv/app /srv/docs
        install -d -o dev /srv/dev /mnt/dev /mnt/docs
        mount /mnt/docs
        mount /mnt/dev
        cat /mnt/docs/greeting
        touch /mnt/docs/new || echo refused
        touch /mnt/dev/new
        stat -c %U /srv/dev/new
        umount /mnt/docs /mnt/dev
    """)
    assert output == "hello\nrefused\ndev\n"


@pytest.mark.parametrize("scope, units", [
    ("--system", ["wsfs@.service", "mnt-app.mount", "mnt-app.automount"]),
    ("--user", ["wsfs@.service"]),
])
def test_the_units_pass_verification(machine, scope, units):
    for unit in units:
        machine.install(EXAMPLES / unit, f"/srv/units/{unit}")
    done = machine.root.run("systemd-analyze", "verify", scope, "--man=no", *units,
                            cwd="/srv/units", env={"XDG_RUNTIME_DIR": "/run"})
    assert done.stdout + done.stderr == ""
