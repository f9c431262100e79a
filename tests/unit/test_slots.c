/* The ids by which the kernel names nodes and open files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "table/slots.h"

static void an_outdated_id_does_not_find_the_slots_next_item(void **unused)
{
    (void)unused;
    struct slots slots;
    assert_int_equal(slots_init(&slots), 0);
    int first = 0;
    int second = 0;
    uint32_t slot = slots_add(&slots, &first);
    uint64_t id = slots_id(&slots, slot);
    assert_int_equal(id, 1);
    assert_ptr_equal(slots_find(&slots, id), &first);

    slots_remove(&slots, slot);
    assert_int_equal(slots_add(&slots, &second), slot);
    assert_null(slots_find(&slots, id));
    assert_ptr_equal(slots_find(&slots, slots_id(&slots, slot)), &second);
    assert_null(slots_find(&slots, 0));
    assert_null(slots_find(&slots, UINT32_MAX));
    slots_free(&slots);
}

static void ids_hold_while_the_table_grows(void **unused)
{
    (void)unused;
    static char items[50000];
    struct slots slots;
    assert_int_equal(slots_init(&slots), 0);
    for (size_t i = 0; i < sizeof items; i++)
        assert_int_equal(slots_add(&slots, &items[i]), i + 1);
    for (size_t i = 0; i < sizeof items; i++)
        assert_ptr_equal(slots_find(&slots, i + 1), &items[i]);
    slots_free(&slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outdated_id_does_not_find_the_slots_next_item),
        cmocka_unit_test(ids_hold_while_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
