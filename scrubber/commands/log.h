/* The parts of `stint log`. */
#pragma once

#include "common/log_reader.h"
#include "common/options.h"
#include "common/repo.h"

#include <time.h>

struct log_filter {
    const char *run, *commit;
    json_t *events;    /* Patterns. */
    struct repo repo;  /* Its path is empty if any will do. */
    json_t *repo_runs; /* The set of open runs that are for it. */
    time_t since, until;
};

/* Exits on misuse. */
struct log_filter log_filter_from(const struct command_help *help, const json_t *options);
/* False for most lines whose record would not pass, at a small part of the cost of parsing them. */
bool log_filter_may_pass(const struct log_filter *filter, const char *line);
/* It must see the records in order. */
bool log_filter_passes(struct log_filter *filter, json_t *record);
void log_filter_clear(struct log_filter *filter);

/* One line for people. */
void log_print_line(json_t *record);

/* Opens --file, or else the policy's log. One that does not exist yet leaves reader->file NULL. */
int log_open_chosen(struct log_reader *reader, const json_t *policy, const json_t *options,
                    struct error *error);

int log_trace_token(const json_t *policy, const json_t *options, struct error *error);
int log_suggest(json_t *options, struct log_filter *filter, struct error *error);
int command_log_policy(char **argv);
