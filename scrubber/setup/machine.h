/* What `stint init` finds out about the machine, and how it asks the forge. */
#pragma once

#include "common/repo.h"
#include "scrubber/plan/plan.h"
#include "scrubber/setup/question.h"

struct machine {
    struct plan plan; /* Only its rules, and the workspace. */
    char *policy_path;
    bool has_policy;
    struct repo origin; /* Empty outside a checkout. */
    json_t *gh_hosts;   /* Those that gh has been signed in to, or told of. */
    const char *host;   /* The forge, once machine_choose_host has run. */
};

/* `machine` starts zeroed, and needs machine_clear even after a failure. It heeds --config and --ca-file. */
int machine_look(struct machine *machine, json_t *options, struct error *error);
void machine_clear(struct machine *machine);

/* The questions that `init` and `init github` share. */
void machine_choose_host(struct machine *machine, const struct interview *interview);
/* A pattern for a grant. It is "OWNER/" and a star unless the user says otherwise; `owner` may be NULL. */
const char *machine_choose_repos(const struct interview *interview, const char *owner);
/* Whether runs may write. */
bool machine_choose_access(const struct interview *interview);

/* The origin's owner, if that is on the chosen forge. Else NULL. */
char *machine_origin_owner(const struct machine *machine);
/* Has `stint-broker setup` (broker/setup.c) make one call to the forge. Takes over `request`. */
json_t *machine_ask_forge(const struct machine *machine, json_t *request, struct error *error);
/* Runs `stint doctor` on the policy, and if that passes, names the command to type next. */
int machine_finish(const struct machine *machine, const char *next);
/* That command, once the policy is complete. */
char *machine_first_run(void);

#define OPTIONS_OF_POLICY                                                                                    \
    {"host", "HOST", "the forge; by default that of this checkout's origin"},                                \
        {"repos", "PATTERN", "the repositories whose runs may borrow, such as 'acme/*'"},                    \
        {"access", "read|write", "whether they may push branches and open pull requests"},                   \
        {"ca-file", "FILE", "further roots, for a forge with a private CA"}, OPTION_YES, OPTION_CONFIG
