"""The defences that tests/mutate removes, and the tests that should miss each."""

import collections

# EDITS are (file under src, old text, new text). SECOND names another mutant, whose defence covers
# for this one: the tests may then pass, but must fail once both are gone. LENGTH is the
# WSFS_TEST_LENGTH of a race that needs more than its quick form to meet the loss.
Mutant = collections.namedtuple("Mutant", "name edits tests second length",
                                defaults=[None, "quick"])

JAIL = "unit/test_units.py::test_unit[jail]"


def on_mount(file, *tests):
    return [f"mount/test_{file}.py::test_{test}" for test in tests]


def swaps(test):
    return on_mount("swaps", test)


ESCAPING_LINKS = on_mount("symlinks", "by_default_links_that_may_leave_are_refused")
RISING = swaps("no_directory_on_the_way_up_from_a_link_that_was_read_may_rise")
FOLLOWING = swaps("a_working_directory_does_not_follow_a_link_to_where_it_went")
MOVES = on_mount("policy_rules", "no_move_or_link_changes_which_rules_apply")
NEW_SETID = on_mount("identity", "set_id_bits_need_allow_setid")
GUARANTEES = on_mount("status", "a_guarantee_that_was_given_up_is_shown_as_off")
OLD_SETID = on_mount("identity", "a_set_id_file_loses_its_bits_before_it_can_be_changed")

MUTANTS = [
    # G1
    Mutant("RESOLVE_BENEATH", [("jail/resolve.c", "RESOLVE_BENEATH | ", "")], [JAIL]),
    Mutant("RESOLVE_NO_SYMLINKS", [("jail/resolve.c", "RESOLVE_NO_SYMLINKS | ", "")],
           [*FOLLOWING, JAIL]),
    Mutant("RESOLVE_NO_XDEV", [("jail/resolve.c", ": RESOLVE_NO_XDEV", ": 0")],
           on_mount("submounts", "a_bind_of_an_outside_directory_is_not_entered")),
    Mutant("a name is one component",
           [("jail/resolve.c", "return name[0] != '\\0' &&", "return true || name[0] &&")], [JAIL]),
    Mutant("depth check of a long path",
           [("jail/resolve.c", "root.st_ino ? 0 : -ENOENT", "root.st_ino ? 0 : 0")], [JAIL]),
    Mutant("no waiting for a FIFO", [("jail/resolve.c", "O_NONBLOCK | O_NOCTTY", "O_NOCTTY")],
           [JAIL]),
    Mutant("no link in the source's path", [("jail/walk.c", "O_PATH | O_NOFOLLOW", "O_PATH")],
           on_mount("admission", "a_link_on_the_way_is_refused_by_name")),
    Mutant("identity check",
           [("fs/files/open_by_name.c", "if (!node_is(node, &found))", "if (false)")],
           swaps("a_request_never_reaches_the_file_that_took_its_name")),
    Mutant("no more access to a file moved out",
           [("fs/resolve/resolve_node.c", "found.st.st_nlink > 0 && !only_reads", "false")],
           swaps("a_file_that_was_moved_out_gives_no_more_access_than_it_was_opened_with")),

    # G2
    Mutant("links: deny", [("policy/links.c", ": LINK_DENIED;", ": LINK_ADMITTED;")],
           on_mount("symlinks", "deny_refuses_every_link")),
    Mutant("links: absolute", [("policy/links.c", "? LINK_ABSOLUTE :", "? LINK_ADMITTED :")],
           ESCAPING_LINKS),
    Mutant("links: .. after a name", [("policy/links.c", "else if (named)", "else if (false)")],
           ESCAPING_LINKS),
    Mutant("links: whole components of a link target",
           [("util/path.c", "length != wanted_length || memcmp(name, wanted, length)",
             "strncmp(name, wanted, wanted_length)")],
           on_mount("symlinks", "link_targets_admit_absolute_links_below_them")),
    Mutant("links: climb when created",
           [("fs/change/judge.c", "!symlink_depth_fits(request->fs, place.dir, steps)", "false")],
           ESCAPING_LINKS),
    Mutant("links: climb when read",
           [("fs/ops/namespace.c", "!symlink_depth_reserve(request->fs, node, steps)", "false")],
           ESCAPING_LINKS),
    Mutant("links: never cached",
           [("fs/session/handshake.c", "want = FUSE_CAP_ASYNC_READ",
             "want = FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_ASYNC_READ")],
           on_mount("symlinks", "a_link_that_is_moved_up_does_not_lead_out")),
    Mutant("links: past parents",
           [("fs/table/nodes.c", "is_evidence = node->type == S_IFLNK", "is_evidence = false")],
           swaps("a_link_is_judged_from_the_parent_that_it_had_before")),
    Mutant("links: parents of other names",
           [("fs/access/symlink_depth.c", "if (name->parent->lookups > 0 &&",
             "if ((name == link->names || !name->current) && name->parent->lookups > 0 &&")],
           swaps("a_link_is_judged_from_the_parent_of_each_of_its_names")),
    Mutant("links: depth as the kernel has it",
           [("fs/access/symlink_depth.c", "return dir->dir->kernel_parent;",
             "return dir->names ? dir->names->parent : NULL;")],
           swaps("a_link_is_judged_from_where_the_kernel_has_its_directory")),
    Mutant("links: depth where the kernel may still have it",
           [("fs/access/symlink_depth.c", "return former && former->lookups > 0 ? former : NULL;",
             "return former ? NULL : former;")],
           swaps("a_lookup_that_fails_to_move_a_directory_does_not_deepen_its_links")),
    Mutant("links: depth before a move in flight",
           [("fs/access/symlink_depth.c", "if (!fits_everywhere(link, steps, fs->last_move))",
             "if (false)")],
           ["mount/test_races.py::test_a_swap_reaches_nothing_outside"
            "[root-directory_moved_up_during_a_walk]"], length="2000000"),
    Mutant("links: a rename moves what the kernel has",
           [("fs/change/judge.c", "node && node_is(node, &name->found.stat) &&", "node &&")],
           swaps("a_rename_moves_only_the_directory_that_the_kernel_will_move")),
    Mutant("climb marks",
           [("fs/access/symlink_depth.c", "return dir->dir->dotdot_steps == 0 ||",
             "return true ||")],
           RISING),
    Mutant("climb marks: on each ancestor",
           [("fs/access/symlink_depth.c", "    mark_way(dir, steps, before);",
             "    if (steps > 0 && dir->dir->dotdot_steps < steps)\n"
             "        dir->dir->dotdot_steps = steps;")],
           RISING),
    Mutant("climb marks: carried by a move",
           [("fs/access/symlink_depth.c", "if (node->dir->dotdot_steps > 0)", "if (false)")],
           swaps("nor_may_a_directory_into_which_one_of_those_has_moved")),

    # G3
    Mutant("move test",
           [("policy/verdicts.c", "return node ? refuse(node->through, EXDEV, refusal) : 0;",
             "return 0;")], MOVES),
    Mutant("both directions of an exchange",
           [("fs/change/judge.c", "r = judge_move(request, &change->to, &change->from);",
             "r = identify(request, &change->to),"
             "change->from.new_state = change->from.found.state;")], MOVES + RISING),
    Mutant("no link where a rule expects a directory",
           [("fs/access/policy_check.c", "if (r < 0 || !S_ISLNK(mode))", "if (true)")], MOVES),
    Mutant("one node for each verdict",
           [("fs/table/nodes.c", " && node->state == seen->state", "")],
           on_mount("policy_rules", "a_second_name_does_not_unprotect_the_first")),
    Mutant("no hard link to a protected file",
           [("fs/change/judge.c", "policy_check_node(request, change->node, ACTION_LINK_FROM)",
             "0")],
           on_mount("policy_rules", "a_rule_holds_for_every_operation")),

    # G4
    Mutant("set-id: chmod",
           [("fs/change/apply.c", "credentials_safe_mode(fs, node->type | (wanted & ALLPERMS))",
             "wanted")],
           NEW_SETID),
    Mutant("set-id: create and mknod",
           [("fs/change/apply.c",
             "credentials_safe_mode(change->fs, change->mode)", "change->mode")], NEW_SETID),
    Mutant("set-id: open for writing",
           [("fs/change/apply.c", "strip_setid(fs, change->fd, st)", "0")],
           OLD_SETID),
    Mutant("set-id: truncate",
           [("fs/change/apply.c", "strip_setid(fs, fd, &change->stat.st)", "0")],
           OLD_SETID,
           second="set-id: threads lack CAP_FSETID"),
    Mutant("set-id: threads lack CAP_FSETID",
           [("fs/access/credentials.c", "if (!with_fsetid)", "if (false)")],
           OLD_SETID, second="set-id: truncate"),
    Mutant("set-id: ACL",
           [("fs/change/apply.c", "strip_setid(change->fs, change->fd, &change->stat.st)", "0")],
           on_mount("identity", "a_set_id_file_loses_its_bits_before_an_acl_lets_others_run_it")),
    Mutant("set-id: hard link",
           [("fs/change/judge.c", "credentials_safe_mode(request->fs, st->st_mode) != st->st_mode",
             "false")],
           on_mount("identity", "a_set_id_file_gets_no_second_name")),
    Mutant("no device node",
           [("fs/access/credentials.c", "if (request->fs->settings->allow_devices ||",
             "if (true ||")],
           on_mount("identity", "device_nodes_need_allow_devices")),
    Mutant("no privileged attribute",
           [("fs/access/policy_check.c", 'return strncmp(key, "user."',
             'return true || strncmp(key, "user."')],
           on_mount("identity", "privileged_attributes_cannot_be_set")),

    # G5
    Mutant("no writeback cache",
           [("fs/session/handshake.c", "want = FUSE_CAP_ASYNC_READ |",
             "want = FUSE_CAP_WRITEBACK_CACHE | FUSE_CAP_ASYNC_READ |")],
           on_mount("kills", "a_kill_during_writes_loses_no_acknowledged_byte")),
    Mutant("a failed write is reported",
           [("fs/ops/io.c", "if (written < 0)\n        return written;",
             "if (written < 0)\n        return (int)size;")],
           on_mount("faults", "a_write_past_the_daemons_file_size_limit_is_efbig")),
    Mutant("an append goes to the host's end", [("fs/ops/io.c", "append ? RWF_APPEND : 0", "0")],
           on_mount("host_edits", "appends_from_both_sides_interleave")),
    Mutant("a write that a mapping undid is made again",
           [("fs/ops/io.c", "if (has_content(mapped, data, size, offset))", "if (true)")],
           on_mount("crowds", "a_write_is_not_undone_by_a_mapping_of_the_same_page")),

    # G6
    Mutant("no start without openat2",
           [("jail/admit.c", "if (fd != -ENOSYS && fd != -EPERM)", "if (true)")],
           on_mount("startup", "a_kernel_without_openat2_is_refused")),
    Mutant("no unknown mount option",
           [("cli/arguments.c", "return r != 0 ? r : unknown_option(scan, word.label);",
             "return r;")], on_mount("mount_helper", "an_unknown_option_is_an_error")),
    Mutant("status shows G1 as the worker finds it", [("jail/resolve.c", "RESOLVE_BENEATH | ", "")],
           GUARANTEES),
    Mutant("status shows G5 as the kernel has it",
           [("fs/session/handshake.c", "want = FUSE_CAP_ASYNC_READ |",
             "want = FUSE_CAP_WRITEBACK_CACHE | FUSE_CAP_ASYNC_READ |")], GUARANTEES),
    Mutant("status shows a guarantee that is off",
           [("daemon/supervisor_status.c", "describe_link_guarantee(workspace->settings)",
             "verdict(true, NULL)")],
           GUARANTEES),
]
