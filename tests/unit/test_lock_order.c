/* The check that debug builds make of the order in which locks are taken. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#undef WSFS_DEBUG
#define WSFS_DEBUG 1
#include "lock_order.c" // NOLINT(bugprone-suspicious-include): as a debug build has it

static bool aborts(enum lock_rank outer, enum lock_rank inner)
{
    pid_t child = fork();
    if (child == 0) {
        (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        struct ordered_mutex locks[] = {ORDERED_MUTEX(outer), ORDERED_MUTEX(inner)};
        for (int round = 0; round < 2; round++) {
            ordered_mutex_lock(&locks[0]);
            ordered_mutex_unlock(ordered_mutex_lock(&locks[1]));
            ordered_mutex_unlock(&locks[0]);
        }
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void only_a_later_lock_may_be_taken(void **unused)
{
    (void)unused;
    assert_false(aborts(RANK_RENAME, RANK_NODE_HANDLES));
    assert_true(aborts(RANK_NODE_HANDLES, RANK_RENAME));
    assert_true(aborts(RANK_NODE_HANDLES, RANK_NODE_HANDLES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_later_lock_may_be_taken)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
