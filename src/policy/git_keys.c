#include "git_keys.h"

#include <fnmatch.h>

#include "wsfs/cleanup.h"

/* The first match decides. A key that is missing here is still guarded, so the commands are listed
 * only to protect a program that does not exist yet, and the data only to keep ordinary files
 * writable. test_policy_git_keys.py holds this against git's own list of keys. */
static const struct {
    enum git_key_kind kind;
    const char *pattern;
} keys[] = {
    {GIT_KEY_INCLUDE, "@(include|includeif).path"},
    {GIT_KEY_HOOKS, "@(core.hookspath|init.templatedir|instaweb.modulepath)"},
    {GIT_KEY_ALIAS, "alias.*"},

    {GIT_KEY_COMMAND, "*@(cmd|command|program|hook|helper|editor|pager)"},
    {GIT_KEY_COMMAND, "core.@(fsmonitor|askpass|gitproxy)"},
    {GIT_KEY_COMMAND, "@(pager.*|filter.@(clean|smudge|process)|diff.@(textconv|external))"},
    {GIT_KEY_COMMAND, "@(merge.driver|interactive.difffilter|submodule.update)"},
    {GIT_KEY_COMMAND, "@(remote.@(uploadpack|receivepack)|@(browser|difftool|man|mergetool).path)"},
    {GIT_KEY_COMMAND, "@(imap.tunnel|instaweb.httpd|sendemail.smtpserver)"},

    {GIT_KEY_DATA, "@(user|author|committer).@(name|email)"},
    {GIT_KEY_DATA, "branch.@(description|merge|remote|pushremote)"},
    {GIT_KEY_DATA, "remote.@(url|pushurl|fetch|push)"},
    {GIT_KEY_DATA, "submodule.@(url|path|branch|active)"},
    {GIT_KEY_DATA, "@(url.*insteadof|safe.directory|pretty.*|format.@(pretty|signature))"},
    /* Some filesystems show every file as executable. */
    {GIT_KEY_DATA, "@(core.@(excludes|attributes)file|blame.ignorerevsfile|commit.template)"},
    {GIT_KEY_DATA, "@(diff.orderfile|mailmap.file)"},
};

enum git_key_kind git_key_kind(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (fnmatch(keys[i].pattern, key, FNM_EXTMATCH) == 0)
            return keys[i].kind;
    return GIT_KEY_UNKNOWN;
}
