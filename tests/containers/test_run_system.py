"""What everyday programs need of the host's system inside bubblewrap."""

import os

import pytest

from harness import CANARY, ROOT, USER, as_actor, in_private_mounts, need_programs


def run_on_changed_host(runner, changes, script, *options):
    """Runs SCRIPT where CHANGES were made to a private /etc and /run/net."""
    layer = runner.scratch.mkdir("layer")
    prefix = in_private_mounts(f"""
        mount -t tmpfs tmpfs {layer}; cp -a /etc {layer}; mount --bind {layer}/etc /etc
        mkdir -p /run/net; mount -t tmpfs -o mode=755 tmpfs /run/net
        {changes}""")
    return ROOT.run(*prefix, *as_actor(USER),
                    *runner.words(*options, command=["sh", "-c", script]), check=False)


@pytest.mark.once
def test_ssh_reads_the_files_that_its_configuration_includes(runner):
    need_programs("ssh")
    changes = """
        mkdir -p /etc/ssh/ssh_config.d /etc/policies; cd /etc/ssh
        echo 'Include /etc/ssh/ssh_config.d/*.conf' >ssh_config
        printf 'Port 2201\\r\\n  include = "../policies/*"\\r\\n' >ssh_config.d/plain.conf
        echo 'User nested' >../policies/nested
        echo 'ConnectTimeout 7' >../linked; ln -s ../../linked ssh_config.d/link.conf"""
    done = run_on_changed_host(runner, changes, "ssh -G example.invalid", "--network")
    assert {"port 2201", "user nested", "connecttimeout 7"} <= set(done.stdout.splitlines()), done

    done = run_on_changed_host(runner, f"{changes}; chmod 666 ../linked", "ssh -G example.invalid",
                               "--network")
    assert "Bad owner or permissions on /etc/ssh/ssh_config.d/link.conf" in done.stderr


@pytest.mark.once
@pytest.mark.parametrize("links", [
    "ln -s ../run/net/real resolv.conf",
    "ln -s /run/net/first resolv.conf; ln -s real /run/net/first",
    "ln -s /var/run/net/real resolv.conf",
    "ln -s second resolv.conf; ln -s ./../run/net/real second",
    "ln -s net/real resolv.conf; ln -s /run/net net",
    "mv /run/net/real back; ln -s /run/net/out resolv.conf; ln -s /etc/back /run/net/out",
], ids=["one", "two", "var-run", "two-in-etc", "directory", "out-and-back"])
def test_the_resolver_is_found_through_any_links(runner, links):
    changes = f"""
        cd /etc; rm -f resolv.conf; echo '# resolver' >/run/net/real
        echo '{CANARY}' >/run/net/neighbour; {links}"""
    script = "cat /etc/resolv.conf /run/net/neighbour /var/run/net/neighbour"
    assert run_on_changed_host(runner, changes, script, "--network").stdout == "# resolver\n"


def test_the_processors_are_described(runner):
    need_programs("lscpu")
    assert runner.sh("lscpu --parse").stdout == USER.run("lscpu", "--parse").stdout
    assert runner.sh("ls /sys /sys/devices").stdout.split() == [
        "/sys:", "devices", "/sys/devices:", "system"]


def test_var_tmp_is_private_and_writable(runner):
    name = f"/var/tmp/{runner.scratch.path.name.encode().hex()}"
    assert runner.sh(f"ls -A /var/tmp; echo x >{name}; cat {name}").stdout == "x\n"
    assert not os.path.exists(name)
