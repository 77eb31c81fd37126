/* The commands of `stint`. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include "common/error.h"
#include "common/print.h"

int command_run(char **argv);
int command_log(char **argv);
int command_log_task(char **argv);
int command_pin(char **argv);
int command_allow(char **argv);
int command_approve(char **argv);
int command_ps(char **argv);
int command_revoke(char **argv);
int command_trust(char **argv);
int command_explain(char **argv);
int command_scan(char **argv);
int command_report(char **argv);
int command_doctor(char **argv);
int command_oidc(char **argv);
int command_init(char **argv);
int command_broker(char **argv);
int command_login(char **argv);
int command_logout(char **argv);

/* For commands that need libraries which would slow every launch. argv[-1] is this program's name. */
int hand_to_broker(char **argv);

/* Puts a person's change on record. Takes over `fields`. */
int command_record(const json_t *policy, const char *event, json_t *fields, struct error *error);
/* The exit status for 0, for a number of findings, or for -1, whose error it says. It checks the output too.
 */
int command_finish(int result, const struct error *error);
