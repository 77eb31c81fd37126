#include "broker/approval/answer.h"

#include "common/clock.h"
#include "common/json.h"
#include "common/text.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define SECONDS_MOST (INT64_C(24) * 3600)

static const char *const names[] = {
    [ANSWER_NONE] = "none",       [ANSWER_NO] = "no",   [ANSWER_ONCE] = "once",
    [ANSWER_MINUTES] = "minutes", [ANSWER_RUN] = "run",
};

const char *answer_name(const struct answer *answer)
{
    return names[answer->kind];
}

bool answer_is_yes(const struct answer *answer)
{
    return answer->kind > ANSWER_NO;
}

static int parse_word(const char *word, struct answer *answer)
{
    static const enum answer_kind plain[] = {ANSWER_NO, ANSWER_ONCE, ANSWER_RUN};
    for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
        answer->kind = plain[i];
        if (text_equal(word, names[plain[i]]))
            return 0;
    }
    answer->kind = ANSWER_MINUTES;
    /* A bare number is more likely a program's stray output than a yes. */
    return !text_made_of(word, TEXT_DIGITS) && duration_parse(word, &answer->seconds) == 0 &&
                   answer->seconds > 0 && answer->seconds <= SECONDS_MOST
               ? 0
               : -1;
}

int answer_parse(const char *text, struct answer *answer, struct error *error)
{
    json_auto_t *object = json_parse_object(text, strlen(text));
    const char *line = object ? json_text_or(object, "answer", "") : text + strspn(text, BLANKS);
    AUTO_FREE char *word = xstrndup(line, strcspn(line, BLANKS));
    const char *rest = line + strlen(word) + strspn(line + strlen(word), BLANKS);
    struct answer parsed = {.by = answer->by};
    if (parse_word(word, &parsed) < 0 || (answer_is_yes(&parsed) && rest[0]))
        return fail(error,
                    "the answer is not once, run, a time of up to 24h such as 15m, or no with a reason");
    rest = json_text_or(object, "reason", rest);
    (void)snprintf(parsed.reason, sizeof(parsed.reason), "%.*s", (int)strcspn(rest, "\r\n"), rest);
    (void)snprintf(parsed.who, sizeof(parsed.who), "%s", json_text_or(object, "who", ""));
    *answer = parsed;
    return 0;
}
