/*
 * Everything about a run, settled before anything starts. Making a plan changes nothing on disk, so the
 * launch and `stint explain` can share it.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"
#include "common/options.h"
#include "scrubber/plan/mounts.h"
#include "scrubber/plan/workspace.h"
#include "scrubber/workspace/survey.h"

#define PROXY_PORT_DEFAULT 23128

struct user {
    uid_t uid;
    gid_t gid;
    char *name;
    char *home;         /* $HOME, with links resolved. */
    char *account_home; /* As in the user database. */
    char *shell;
    bool is_root; /* The machine's root, not a namespace's. */
};

struct plan {
    char run[17];
    json_t *options; /* As options_parse gives them. */
    char **command;  /* Not owned. Empty when no command is to be run. */
    struct user user;
    json_t *policy;
    struct workspace workspace;

    json_t *repos;     /* Each HOST/OWNER/NAME. */
    json_t *loans;     /* See common/policy/loans.h. */
    json_t *network;   /* See common/network.h. */
    json_t *listeners; /* See common/brief.h. */
    uint16_t proxy_port;
    bool nested;

    struct mounts mounts;
    json_t *writable;    /* The host's paths that the command can change: the workspace, and each --write. */
    json_t *environment; /* Names to values, for the command. */
    json_t *withheld;    /* Names of variables. */
    json_t *let_in;      /* Names of variables that the policy or --env asked for. */
    json_t *notices;     /* To be said at launch. */

    json_t *git_config; /* See scrubber/git/remote.h. */
    json_t *profiles;   /* See scrubber/home/profile.h. */
    json_t *home;       /* What scrubber/home/ has to remember between its steps. */

    struct survey survey;
    json_t *hidden;  /* Paths in the workspace, relative to it, that are masked. */
    json_t *guarded; /* Paths that run unasked outside, and that the command cannot change there. */

    char *init_path, *helper_path, *broker_path, *gateway_path;
};

/* The options that shape a plan. */
extern const struct option_spec plan_options[];

/* `plan` starts zeroed, and needs plan_clear even after a failure. Takes over `options`. */
int plan_make(struct plan *plan, json_t *options, char **command, struct error *error);
/* The same for commands that need no workspace: only the user, the policy and the network. */
int plan_make_rules(struct plan *plan, json_t *options, struct error *error);
/* Stores what the next run must know of this one. Call it before the command starts. */
int plan_commit(struct plan *plan, struct error *error);
/* The part of that which adds the sandboxes' CA to the trusted roots, making it if need be. */
int plan_commit_authority(struct plan *plan, struct error *error);
void plan_clear(struct plan *plan);

void plan_notice(struct plan *plan, const char *format, ...) PRINTF(2, 3);
void plan_set_variable(struct plan *plan, const char *name, const char *value);
/* The same for one of the user's variables that was counted as withheld. */
void plan_pass_variable(struct plan *plan, const char *name, const char *value);
/* Leaves out, with a notice, a host that is above a ceiling. */
int plan_allow_host(struct plan *plan, const char *text, const char *rule, struct error *error);

/* The site's file if its ceiling bars this host as a place to route through, else NULL. */
const char *plan_site_objection(const struct plan *plan, const char *host);
/* Drops the loans that a ceiling bars. */
void plan_limit_loans(struct plan *plan);

/* Adds to git's settings inside what makes it sign, or says that it will not. */
void plan_git_signing(struct plan *plan, json_t *config);

/* The part of plan_approve that finds approve.command's program. */
int plan_approve_command(struct plan *plan, struct error *error);

/* The steps of plan_make, in the order in which they run. */
int plan_user(struct plan *plan, struct error *error);
int plan_flags(struct plan *plan, struct error *error);
int plan_local_policy(struct plan *plan, struct error *error);
int plan_profiles(struct plan *plan, struct error *error);
int plan_limits(struct plan *plan, struct error *error);
int plan_scope(struct plan *plan, struct error *error);
int plan_network(struct plan *plan, struct error *error);
int plan_cloud_hosts(struct plan *plan, struct error *error);
int plan_environment(struct plan *plan, struct error *error);
int plan_system(struct plan *plan, struct error *error);
int plan_home(struct plan *plan, struct error *error);
int plan_paths(struct plan *plan, struct error *error);
int plan_toolchains(struct plan *plan, struct error *error);
int plan_tool_settings(struct plan *plan, struct error *error);
int plan_agents(struct plan *plan, struct error *error);
int plan_secrets(struct plan *plan, struct error *error);
int plan_job_identity(struct plan *plan, struct error *error);
int plan_delivery(struct plan *plan, struct error *error);
int plan_trust(struct plan *plan, struct error *error);
int plan_signing(struct plan *plan, struct error *error);
int plan_approve(struct plan *plan, struct error *error);
int plan_git(struct plan *plan, struct error *error);
int plan_listeners(struct plan *plan, struct error *error);
int plan_cloud(struct plan *plan, struct error *error);
int plan_guard(struct plan *plan, struct error *error);
