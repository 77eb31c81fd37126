/* `stint log verify`: walks the chain, and names each place where it breaks. */
#include "common/audit.h"
#include "common/digest.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/log_reader.h"

#include <inttypes.h>

#define FINDINGS_SHOWN 50

struct chain {
    int64_t seq;         /* Of the last record. */
    size_t line;         /* Where that was. */
    struct digest prev;  /* Of the last line. */
    struct digest whole; /* Of the last record. */
    size_t strays;       /* Lines since then that are no records. */
    size_t records;
    long findings;
};

PRINTF(3, 4) static void finding(struct chain *chain, size_t line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    if (chain->findings++ < FINDINGS_SHOWN)
        printf("line %zu: %s\n", line, text);
}

static void check_record(struct chain *chain, const json_t *record, size_t line)
{
    int64_t seq = json_number_at(record, "seq");
    bool linked = text_equal(json_text_at(record, "prev"), chain->prev.hex);
    bool owns_up = text_equal(json_text_at(record, "event"), AUDIT_TORN) &&
                   json_number_at(record, "lines") == (int64_t)chain->strays;

    if (json_number_at(record, "v") > AUDIT_VERSION)
        finding(chain, line, "record %" PRId64 " is of a newer format; upgrade stint to check it", seq);
    else if (chain->strays > 0 && !(owns_up && linked && seq == chain->seq + 1))
        finding(chain, chain->line + 1,
                "this is not a record: record %" PRId64 " was damaged, or a line was inserted",
                chain->seq + 1);
    else if (seq > chain->seq + 1)
        finding(chain, line, "record %" PRId64 " is missing or was moved: record %" PRId64 " is in its place",
                chain->seq + 1, seq);
    else if (seq <= chain->seq)
        finding(chain, line, "record %" PRId64 " is out of order, or repeated: it follows record %" PRId64,
                seq, chain->seq);
    else if (!linked && chain->records == 0)
        finding(chain, line, "record %" PRId64 " was changed: it does not start a chain", seq);
    else if (!linked ||
             (chain->strays > 0 && !text_equal(json_text_at(record, "prev_record"), chain->whole.hex)))
        finding(chain, chain->line,
                "record %" PRId64 " was changed: its hash is not the one that record %" PRId64 " holds",
                chain->seq, seq);
    else if (chain->strays > 0)
        printf("line %zu: torn by a crash, as record %" PRId64 " notes; no finding\n", chain->line + 1, seq);
    chain->seq = seq;
    chain->line = line;
    chain->strays = 0;
    chain->records++;
}

long log_verify(const char *path, struct error *error)
{
    CLEANUP(log_close) struct log_reader reader = {0};
    if (log_open(&reader, path, error) < 0)
        return -1;
    struct chain chain = {.prev = {AUDIT_FIRST_PREV}, .whole = {AUDIT_FIRST_PREV}};
    for (bool more = true; more && ((more = log_next(&reader)) || reader.line.len > 0);) {
        json_auto_t *record = reader.line.full ? NULL : audit_parse(reader.line.data, reader.line.len);
        if (record)
            check_record(&chain, record, reader.number);
        else
            chain.strays++;
        chain.prev = digest_of(reader.line.data, reader.line.len);
        if (record)
            chain.whole = chain.prev;
    }
    if (ferror(reader.file))
        return fail_errno(error, "cannot read the log %s", path);

    /* A crash leaves a line without its newline, and never a whole one that is no record. */
    if (chain.strays == 1 && reader.line.len > 0)
        printf("line %zu: torn by a crash, or being written; no finding\n", reader.number);
    else if (chain.strays > 0)
        finding(&chain, chain.line + 1,
                "this is not a record: record %" PRId64 " was damaged, or a line was added", chain.seq + 1);
    if (chain.findings > 0)
        printf("broken: %ld finding%s in %zu records\n", chain.findings, text_plural((size_t)chain.findings),
               chain.records);
    else
        printf("ok: %zu record%s in one chain; the last line's SHA-256 is %s\n", chain.records,
               text_plural(chain.records), chain.prev.hex);
    return chain.findings;
}
