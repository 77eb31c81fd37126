#include "scrubber/announce.h"

#include "common/audit.h"
#include "common/digest.h"
#include "common/outstanding.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"

#include "common/text.h"
#include "scrubber/policy_snapshot.h"
#include "scrubber/record/journal.h"
#include "scrubber/settings/clean.h"

#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINE_MAX_LEN (4 * KIB)
#define LOANS_SHOWN 3
#define WORDS_RECORDED 64
#define WORD_RECORDED_LEN 1024
#define NAMES_RECORDED 2000

static int record(const struct plan *plan, const char *event, json_t *fields, struct error *error)
{
    struct audit audit = {policy_log_path(plan->policy), plan->run};
    return audit_append(&audit, event, fields, AUDIT_WRITTEN, error);
}

static json_t *recorded_command(const struct plan *plan)
{
    json_t *words = json_array();
    for (char **word = plan->command; *word && json_array_size(words) < WORDS_RECORDED; word++) {
        AUTO_FREE char *start = xstrndup(*word, WORD_RECORDED_LEN);
        const char *option =
            word > plan->command && word[-1][0] == '-' && !strchr(word[-1], '=') ? word[-1] : "";
        AUTO_FREE char *with_option = xasprintf("%s %s", option, *word);
        bool secret = text_reveals_secret(with_option) || journal_quoted_value(plan, *word, NULL);
        json_array_append_new(words, json_printable(secret ? "(withheld: it may hold a secret)" : start));
    }
    return words;
}

static json_t *recorded_names(json_t *names)
{
    json_t *list = json_array();
    JSON_EACH (name, names)
        if (json_array_size(list) < NAMES_RECORDED)
            json_array_append_new(list, json_printable(json_string_value(name)));
    return list;
}

static json_t *start_fields(const struct plan *plan, const struct digest *policy)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof(host) - 1);
    return json_pack("{ss si so so so sO ss so so so sO*}", "user", plan->user.name, "uid",
                     (int)plan->user.uid, "host", json_printable(host), "workspace",
                     json_printable(plan->workspace.root), "command", recorded_command(plan), "repos",
                     plan->repos, "policy_sha256", policy->hex, "withheld", recorded_names(plan->withheld),
                     "let_in", recorded_names(plan->let_in), "hidden", recorded_names(plan->hidden), "owner",
                     json_object_get(plan->policy, "owner"));
}

static void add_loans(const struct plan *plan, struct buf *line)
{
    size_t count = json_array_size(plan->loans);
    const char *repo = json_string_value(json_array_get(plan->repos, 0));
    if (count == 0)
        buf_printf(line, "nothing to borrow (%s%s)", repo ? "no grant covers " : "no repository",
                   repo ? repo : "");
    for (size_t i = 0; i < count && i < LOANS_SHOWN; i++) {
        AUTO_FREE char *loan = loan_describe(plan->policy, json_array_get(plan->loans, i));
        buf_printf(line, "%s%s", i == 0 ? "can borrow " : ", ", loan);
    }
    if (count > LOANS_SHOWN)
        buf_printf(line, " and %zu more", count - LOANS_SHOWN);
}

int announce_start(const struct plan *plan, struct error *error)
{
    struct digest policy;
    if (policy_snapshot_store(plan, &policy, error) < 0 ||
        record(plan, "run.start", start_fields(plan, &policy), error) < 0)
        return -1;
    outstanding_report(NULL);
    JSON_EACH (notice, plan->notices)
        say("%s", json_string_value(notice));
    if (json_flag_at(plan->options, "quiet"))
        return 0;

    size_t variables = json_array_size(plan->withheld);
    AUTO_BUF struct buf line = BUF(LINE_MAX_LEN);
    size_t hidden = json_array_size(plan->hidden);
    buf_printf(&line, "withheld %zu variable%s, your home, ", variables, text_plural(variables));
    if (hidden > 0)
        buf_printf(&line, "%zu file%s in the workspace, ", hidden, text_plural(hidden));
    buf_printf(&line, "agent sockets and %s; ",
               json_flag_at(plan->network, "allow_any") ? "private networks" : "unlisted hosts");
    add_loans(plan, &line);
    say("%s", buf_text(&line));
    return 0;
}

static void add_list(struct buf *line, const char *before, json_t *items, const char *between,
                     const char *after)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        buf_printf(line, "%s%s%s", i == 0 ? before : between, json_string_value(json_array_get(items, i)),
                   i + 1 == json_array_size(items) ? after : "");
}

static void say_summary(const struct plan *plan, const json_t *summary)
{
    AUTO_BUF struct buf line = BUF(LINE_MAX_LEN);
    size_t issued = (size_t)json_number_at(summary, "issued");
    buf_printf(&line, "issued %zu token%s, revoked %zu, refused %zu", issued, text_plural(issued),
               (size_t)json_number_at(summary, "revoked"), (size_t)json_number_at(summary, "refused"));
    add_list(&line, " (", json_object_get(summary, "refused_names"), ", ", ")");
    add_list(&line, "; to allow: `stint allow ", json_object_get(summary, "allowable"), " ", "`");
    const char *provider = NULL;
    json_t *until = NULL;
    json_object_foreach (json_object_get(summary, "still_valid"), provider, until)
        buf_printf(&line, "; %s cannot revoke, so its loan stays valid until %s", provider,
                   json_string_value(until));
    if (json_number_at(summary, "refused") > 0)
        say("%s; see `stint report %s`", buf_text(&line), plan->run);
    else
        say("%s; run %s", buf_text(&line), plan->run);
}

void announce_end(const struct plan *plan, json_t *summary, size_t dropped, int status)
{
    static const char *const totals[] = {"issued", "revoked", "refused", NULL};
    json_t *fields =
        json_pack("{si}", "status", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    if (WIFSIGNALED(status))
        json_object_set_new(fields, "signal", json_integer(WTERMSIG(status)));
    STRV_EACH (total, totals)
        if (summary)
            json_object_set_new(fields, total, json_integer(json_number_at(summary, total)));
    dropped += (size_t)json_number_at(summary, "dropped");
    json_object_set_new(fields, "dropped", json_integer((json_int_t)dropped));
    if (json_object_get(summary, "still_valid"))
        json_object_set(fields, "still_valid", json_object_get(summary, "still_valid"));
    struct error error;
    if (record(plan, "run.end", fields, &error) < 0)
        say("%s", error.text);

    if (!summary)
        say("the broker died during the run; `stint log --run %s` shows what it had issued", plan->run);
    else if (!json_flag_at(plan->options, "quiet"))
        say_summary(plan, summary);
    if (dropped > 0)
        say("warning: %zu record%s could not be written to the log", dropped, text_plural(dropped));
    if (!summary || json_object_size(summary) > 0)
        outstanding_report(plan->run);
}

void announce_failure(const struct plan *plan, const struct error *cause)
{
    struct error ignored;
    (void)record(plan, "run.end",
                 json_pack("{si so}", "status", EXIT_OWN_FAILURE, "error", json_printable(cause->text)),
                 &ignored);
}
