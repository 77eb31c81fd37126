#include "common/log_chain.h"
#include "common/remove.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static char folder[] = "/tmp/stint-audit-XXXXXX";

static char *new_log(void)
{
    ck_assert_ptr_nonnull(mkdtemp(folder));
    return xasprintf("%s/log", folder);
}

/* Checks the chain, removes the log, and gives "RUN:EVENT " for each record. */
static char *read_and_remove(const char *log)
{
    AUTO_READER struct log_reader reader = {0};
    AUTO_CHAIN struct log_chain chain = LOG_CHAIN;
    AUTO_BUF struct buf seen = BUF(KIB);
    struct error error;
    ck_assert_int_eq(log_chain_open(&chain, &reader, log, &error), 0);
    for (json_t *record = NULL; (record = log_chain_next(&chain, &reader)); json_decref(record))
        buf_printf(&seen, "%s:%s ", json_text_at(record, "run"), json_text_at(record, "event"));
    ck_assert_int_eq(chain.findings, 0);
    ck_assert_int_eq(remove_tree(AT_FDCWD, folder), 0);
    return xstrdup(buf_text(&seen));
}

START_TEST(a_batch_may_name_runs_and_cannot_replace_a_stamp)
{
    AUTO_FREE char *log = new_log();
    struct error error;
    json_t *batch =
        json_pack("[{ss si} {ss ss ss}]", "event", "one", "seq", 9, "event", "two", "run", "b", "prev", "");
    ck_assert_int_eq(audit_append_batch(&(struct audit){log, "a"}, batch, AUDIT_ON_DISK, &error), 0);
    AUTO_FREE char *seen = read_and_remove(log);
    ck_assert_str_eq(seen, "a:one b:two ");
}
END_TEST

START_TEST(one_bad_record_keeps_its_whole_batch_out)
{
    AUTO_FREE char *log = new_log();
    AUTO_FREE char *large = memset(xcalloc(AUDIT_LINE_MAX + 1, 1), 'x', AUDIT_LINE_MAX);
    const struct audit audit = {log, "a"};
    struct error error;
    json_t *bad = _i == 0   ? json_pack("{ss ss}", "event", "bad", "text", large)
                  : _i == 1 ? json_pack("{ss so}", "event", "bad", "text", json_bytes("\xff"))
                            : json_pack("{ss}", "text", "it has no event");
    ck_assert_int_eq(
        audit_append_batch(&audit, json_pack("[{ss} o]", "event", "good", bad), AUDIT_WRITTEN, &error), -1);
    ck_assert_int_eq(audit_append(&audit, "after", json_object(), AUDIT_WRITTEN, &error), 0);
    AUTO_FREE char *seen = read_and_remove(log);
    ck_assert_str_eq(seen, "a:after ");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_batch_may_name_runs_and_cannot_replace_a_stamp);
    tcase_add_loop_test(tests, one_bad_record_keeps_its_whole_batch_out, 0, 3);
}
