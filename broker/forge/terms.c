#include "broker/forge/terms.h"

#include "common/policy/loans.h"
#include "common/text.h"

#include <string.h>
#include <strings.h>

static bool reads_contents(json_t *loans, const char *repo)
{
    JSON_EACH (loan, loans)
        if (strcasecmp(json_text_at(loan, "repo"), repo) == 0)
            return loan_permits(loan, "contents", "read");
    return false;
}

bool head_is_within(json_t *loans, const json_t *base, const json_t *head, const json_t *head_repo)
{
    if ((head && !json_is_string(head)) || (head_repo && !json_is_string(head_repo)))
        return false;
    const char *text = head ? json_string_value(head) : "";
    const char *colon = strchr(text, ':');
    const char *fork = json_string_value(head_repo);
    if (!colon)
        return !fork || reads_contents(loans, fork);
    AUTO_FREE char *owner = xasprintf("%.*s/", (int)(colon - text), text);
    /* OWNER:BRANCH means that owner's fork, whatever else of theirs the run has. */
    AUTO_FREE char *usual = xasprintf("%s%s", owner, strchr(json_text_at(base, "repo"), '/') + 1);
    fork = fork ? fork : usual;
    return !strchr(colon + 1, ':') && strncasecmp(fork, owner, strlen(owner)) == 0 &&
           reads_contents(loans, fork);
}

bool loan_has_any(const json_t *loan, const char *needs, const char *level)
{
    AUTO_FREE char *names = xstrdup(needs);
    char *rest = NULL;
    for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        if (text_equal(name, "metadata") || loan_permits(loan, name, level))
            return true;
    return false;
}

char *otherwise_lack(const json_t *loan, const char *needs)
{
    if (needs)
        return loan_has_any(loan, needs, "write")
                   ? NULL
                   : xasprintf("it needs \"%.*s: write\" even with a yes", (int)strcspn(needs, " "), needs);
    if (json_flag_at(loan, "wide"))
        return xstrdup("with a personal token only listed calls are asked about");
    return loan_writes(loan) ? NULL : xstrdup("this grant only reads");
}

bool loan_asks(const json_t *loan)
{
    return text_equal(json_text_at(loan, "otherwise"), "ask");
}

char *otherwise_words(const json_t *loan, const char *why)
{
    return xasprintf("otherwise: %s%s%s", loan_asks(loan) ? "ask" : "deny", why ? ", but " : "",
                     why ? why : "");
}
