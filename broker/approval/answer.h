/* What a person said, from wherever they said it. */
#pragma once

#include "common/error.h"

#define ANSWER_REASON_MAX 300

enum answer_kind {
    ANSWER_NONE,
    ANSWER_NO,
    ANSWER_ONCE,
    ANSWER_MINUTES,
    ANSWER_RUN,
};

struct answer {
    enum answer_kind kind;
    const char *by;  /* As in the record. It must be a constant. */
    int64_t seconds; /* For ANSWER_MINUTES. */
    char reason[ANSWER_REASON_MAX + 1];
    char who[100];
};

/* Reads "once", "run", "15m" or "no REASON"; or {"answer": one of those, "reason", "who"}. Keeps `by`. */
int answer_parse(const char *text, struct answer *answer, struct error *error);
const char *answer_name(const struct answer *answer);
bool answer_is_yes(const struct answer *answer);
