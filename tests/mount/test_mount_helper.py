"""mount -t fuse.wsfs, with what mount.fuse3 really passes."""

import errno
import os

import pytest

from harness import (ROOT, USER, WSFS, fails_with, mount_entry, mounts_below, need_programs,
                     serving, wait_until_gone)

HANDED = "setuid=tester,drop_privileges"


@pytest.fixture
def helper(scratch):
    need_programs("mount.fuse3")

    def run(options, check=True):
        return ROOT.run("mount", "-t", "fuse.wsfs", "-o", options, scratch.source,
                        scratch.mountpoint, check=check)

    return run


def test_mount_and_umount_start_and_end_the_daemon(helper, scratch):
    scratch.write("source/.env")
    scratch.write("source/file")
    helper("defaults,nofail,_netdev,x-systemd.automount,hide=.env,protect=/file")
    with serving(scratch.mountpoint) as status:
        assert ROOT.run("findmnt", "-rno", "SOURCE,FSTYPE", scratch.mountpoint).stdout == \
            f"{scratch.source} fuse.wsfs\n"
        assert os.listdir(scratch.mountpoint) == ["file"]
        with fails_with(errno.EROFS):
            os.unlink(scratch.mountpoint / "file")
        ROOT.run("umount", scratch.mountpoint)
        wait_until_gone(status)


@pytest.mark.parametrize("options", ["defaults", "dev,suid", "setuid=tester,dev,suid"])
def test_dev_and_suid_never_take_effect(user, helper, scratch, options):
    helper(options)
    with serving(scratch.mountpoint):
        assert {"nosuid", "nodev"} <= set(mount_entry(scratch.mountpoint).options)


def test_mount_flags_reach_the_kernel(helper, scratch):
    flags = {"ro", "noexec", "noatime", "nodiratime", "nosymfollow", "sync", "dirsync"}
    helper(",".join(flags))
    with serving(scratch.mountpoint) as status:
        assert flags <= set(mount_entry(scratch.mountpoint).options)
        assert status["read_only"]


@pytest.mark.once
def test_a_security_label_reaches_the_kernel_whole(scratch):
    need_programs("strace")
    label = 'context="system_u:object_r:container_file_t:s0:c1,c2"'
    # Whether the kernel takes it depends on the host, so the call is stopped on its way.
    trace = ROOT.run("strace", "-f", "-s", "500", "-e", "trace=mount", "-e",
                     "inject=mount:error=EIO", WSFS, "-o", label, scratch.source,
                     scratch.mountpoint, check=False).stderr
    assert "," + label.replace('"', '\\"') + "," in trace


def test_remount_stacks_nothing_and_changes_nothing(helper, scratch):
    helper("defaults")
    with serving(scratch.mountpoint):
        done = ROOT.run("mount", "-o", "remount,ro", scratch.mountpoint, check=False)
        assert done.returncode != 0 and "cannot remount" in done.stderr
        assert mounts_below(scratch.path) == [scratch.mountpoint]
        (scratch.mountpoint / "still-writable").touch()


@pytest.mark.parametrize("option", ["protcet=/deploy/", "usersfoo", "allow_root", "max_read=1"])
def test_an_unknown_option_is_an_error(helper, scratch, option):
    done = helper(option, check=False)
    assert done.returncode != 0 and option.split("=")[0] in done.stderr
    assert mounts_below(scratch.path) == []


def test_options_too_long_for_the_kernel_are_not_cut(scratch):
    done = ROOT.run(WSFS, "-o", "context=" + "x" * 5000, scratch.source, scratch.mountpoint,
                    check=False)
    assert done.returncode == 1 and "longer than 4096 bytes" in done.stderr


def test_a_descriptor_that_is_already_mounted_is_served(user, helper, scratch):
    helper(f"{HANDED},nosuid,nodev,default_permissions")
    with serving(scratch.mountpoint) as status:
        assert (status["owner"], status["source"]) == (USER.uid, str(scratch.source))
        USER.run("touch", scratch.mountpoint / "made")
        assert (scratch.source / "made").stat().st_uid == USER.uid
    assert mounts_below(scratch.path) == []


@pytest.mark.parametrize("options", ["nodev,default_permissions", "nosuid,default_permissions",
                                     "nosuid,nodev"])
def test_such_a_descriptor_is_refused_if_its_mount_is_unsafe(user, helper, scratch, options):
    done = helper(f"{HANDED},{options}", check=False)
    assert done.returncode != 0
    assert "mounted without nosuid,nodev,default_permissions" in done.stderr
    with fails_with(errno.ENOTCONN):
        USER.call(os.listdir, scratch.mountpoint)


@pytest.mark.parametrize("number", ["0", "99", "", "3x", "-1", "9" * 30])
def test_any_other_descriptor_is_refused(scratch, number):
    done = ROOT.run(WSFS, scratch.source, f"/dev/fd/{number}", check=False)
    assert (done.returncode, done.stderr) == \
        (1, f'wsfs: mountpoint "/dev/fd/{number}" is not an open /dev/fuse\n')
