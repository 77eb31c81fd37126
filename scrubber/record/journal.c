#include "scrubber/record/journal.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/policy/policy.h"
#include "scrubber/settings/clean.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The variable's value, if a record could give something away by quoting it. */
static const char *telling_value(const json_t *name)
{
    const char *value = getenv(json_string_value(name));
    return value && strlen(value) >= REDACT_LEN_LEAST && (value[0] != '/' || access(value, F_OK) < 0) ? value
                                                                                                      : NULL;
}

static const char *secret_value(const json_t *name)
{
    return name_suggests_secret(json_string_value(name)) ? telling_value(name) : NULL;
}

int journal_share(const struct plan *plan, struct error *error)
{
    AUTO_CLOSE int fd = memory_file("lent", "", 0);
    struct redactor redactor = {.shared = fd};
    bool shared = fd >= 0;
    JSON_EACH (name, plan->let_in)
        shared = shared && (!secret_value(name) || redactor_share(&redactor, secret_value(name)) == 0);
    JSON_EACH (loan, plan->loans)
        shared = shared && redactor_share(&redactor, json_text_or(loan, "stand_in", "")) == 0;
    return shared ? take_fd(&fd) : fail_errno(error, "cannot keep a list of what to redact");
}

struct journal journal_of(const struct plan *plan, int lent)
{
    return (struct journal){
        .audit = {.path = policy_log_path(plan->policy), .run = plan->run},
        .redactor = {.shared = lent},
    };
}

bool journal_quoted_value(const struct plan *plan, const char *word, struct redactor *redactor)
{
    json_t *lists[] = {plan->withheld, plan->let_in};
    bool quoted = false;
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        JSON_EACH (name, lists[i]) {
            const char *value = getenv(json_string_value(name));
            if (!value || !strstr(word, value) || !telling_value(name))
                continue;
            quoted = true;
            if (redactor)
                redactor_add(redactor, value);
        }
    }
    return quoted;
}

void journal_learn_withheld(struct journal *journal, const struct plan *plan)
{
    JSON_EACH (name, plan->withheld) {
        const char *value = secret_value(name);
        if (value)
            redactor_add(&journal->redactor, value);
    }
}

json_t *journal_text(struct journal *journal, const char *text)
{
    AUTO_BUF struct buf safe = BUF(MIB);
    (void)redact_into(&journal->redactor, text, &safe);
    return json_printable(buf_text(&safe));
}

void journal_write(struct journal *journal, const char *event, json_t *fields)
{
    struct error ignored;
    journal->dropped += audit_append(&journal->audit, event, fields, AUDIT_WRITTEN, &ignored) < 0;
}

void journal_drop(struct journal *journal, const char *what, size_t count, const char *reason)
{
    journal->dropped += count;
    if (count > 0)
        journal_write(journal, "dropped",
                      json_pack("{ss sI so}", "what", what, "count", (json_int_t)count, "reason",
                                json_printable(reason)));
}

void journal_gap(struct journal *journal, const char *what, const char *reason)
{
    journal_write(journal, "dropped", json_pack("{ss so}", "what", what, "reason", json_printable(reason)));
}

int journal_create(const struct journal *journal, const char *name, struct error *error)
{
    AUTO_CLOSE int folder = audit_run_folder_open(&journal->audit, error);
    if (folder < 0)
        return -1;
    int fd = open_no_links(folder, name, O_RDWR | O_CREAT | O_EXCL, 0600);
    return fd < 0 ? fail_errno(error, "cannot create %s beside the log", name) : fd;
}

json_t *journal_seal(int fd, const char *name)
{
    off_t size = lseek(fd, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return NULL;
    struct digest digest = digest_of(bytes, (size_t)size);
    (void)munmap(bytes, (size_t)size);
    return json_pack("{ss sI ss}", "file", name, "size", (json_int_t)size, "sha256", digest.hex);
}
