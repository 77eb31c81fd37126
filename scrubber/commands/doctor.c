/* `stint doctor`: checks the kernel, the sandbox, the policy, the keys and the providers. */

#include "common/path.h"
#include "common/policy/policy.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/broker_client.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/selftest.h"
#include "scrubber/plan/secrets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_LEAST "5.15"

static const struct command_help help = {
    .usage = "doctor [--json]",
    .about = "Checks the kernel, the policy, the keys and the providers, and tests the sandbox with decoys "
             "of its own.\n"
             "It mints nothing. It exits with 1 if something needs mending.\n\n"
             "Example: stint doctor --config new-policy.yaml",
    .options = (const struct option_spec[]){OPTION_JSON, OPTION_CONFIG, {0}},
};

PRINTF(4, 5) static void note(json_t *findings, const char *check, bool ok, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *detail = xvasprintf(format, args);
    va_end(args);
    json_array_append_new(
        findings, json_pack("{ss sb so}", "check", check, "ok", ok, "detail", json_printable(detail)));
}

static void check_sandbox(json_t *findings)
{
    struct utsname system = {0};
    bool recent = uname(&system) == 0 && strverscmp(system.release, KERNEL_LEAST) >= 0;
    note(findings, "kernel", recent, "Linux %s%s", system.release,
         recent ? "" : "; stint needs " KERNEL_LEAST " or later");

    struct error error;
    json_auto_t *results = selftest_run(&error);
    if (!results)
        note(findings, "sandbox", false, "%s", error.text);
    JSON_EACH (result, results)
        note(findings, "sandbox", json_flag_at(result, "holds"), "%s%s", json_text_at(result, "guard"),
             json_flag_at(result, "holds")
                 ? ""
                 : ": not shown to hold; do not rely on it, and please report that");
}

static void check_log(json_t *findings, const json_t *policy)
{
    const char *log = policy_log_path(policy);
    AUTO_FREE char *at = xstrdup(log);
    while (access(at, F_OK) < 0 && errno == ENOENT) {
        AUTO_FREE char *child = TAKE(at);
        at = path_parent(child);
    }
    bool writable = access(at, W_OK) == 0;
    note(findings, "log", writable, "%s%s", log,
         writable ? "" : " cannot be written; mend that, or set audit.path");
}

static void check_key_files(json_t *findings, const json_t *policy)
{
    json_auto_t *references = secret_references(policy);
    JSON_EACH (entry, references) {
        const char *path = text_after(json_text_at(entry, "reference"), "file:");
        struct stat st;
        bool is_public = text_equal(json_text_at(entry, "key"), "certificate");
        if (path && !is_public && stat(path, &st) == 0 && (st.st_mode & (S_IROTH | S_IWOTH)))
            note(findings, "key", false, "%s: other users can read its file; `chmod 600` it",
                 json_text_at(entry, "place"));
    }
}

static json_t *ask_broker(const struct plan *plan, json_t *providers, struct error *error)
{
    json_auto_t *input = json_pack("{sO sO}", "providers", providers, "network", plan->network);
    AUTO_CLOSE int output = memory_file("answer", "", 0);
    error_set(error, "stint-broker gave no answer; reinstall stint");
    if (broker_command(plan, (const char *const[]){"stint-broker", "check", NULL}, input, output, error) !=
            0 ||
        lseek(output, 0, SEEK_SET) < 0)
        return NULL;
    return json_read_fd(output, MIB);
}

static void check_providers(json_t *findings, struct plan *plan)
{
    json_auto_t *sound = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    struct error error;
    json_object_foreach (json_object_get(plan->policy, "providers"), name, value) {
        if (secrets_prepare(plan, name, &error) < 0 || secrets_refuse_planted(plan->policy, name, &error) < 0)
            note(findings, "key", false, "%s", error.text);
        else
            json_object_set(sound, name, value);
    }
    if (json_object_size(sound) == 0)
        return;
    json_auto_t *problems = ask_broker(plan, sound, &error);
    if (!problems)
        note(findings, "provider", false, "%s", error.text);
    json_object_foreach (problems, name, value)
        note(findings, "provider", json_is_null(value), "%s: %s", name,
             json_is_null(value) ? "passed its check" : json_string_value(value));
}

static void check_policy(json_t *findings, json_t *options)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    struct error error;
    if (plan_make_rules(&plan, json_incref(options), &error) < 0) {
        note(findings, "policy", false, "%s", error.text);
        return;
    }
    AUTO_FREE char *usual = policy_default_path();
    if (json_array_size(json_object_get(plan.policy, "files")) == 0)
        note(findings, "policy", true, "none at %s: runs are scrubbed and logged, and borrow nothing", usual);
    JSON_EACH (file, json_object_get(plan.policy, "files"))
        note(findings, "policy", true, "%s", json_string_value(file));
    JSON_EACH (notice, plan.notices)
        note(findings, "policy", false, "%s", json_string_value(notice));
    check_log(findings, plan.policy);
    check_key_files(findings, plan.policy);
    check_providers(findings, &plan);
}

static void print_finding(const json_t *finding)
{
    bool ok = json_flag_at(finding, "ok");
    if (colour_wanted(STDOUT_FILENO))
        (void)fputs(ok ? "\033[32mok\033[0m       " : "\033[1;31mPROBLEM\033[0m  ", stdout);
    else
        printf("%-9s", ok ? "ok" : "PROBLEM");
    command_print("%-9s %s", json_text_at(finding, "check"), json_text_at(finding, "detail"));
}

int command_doctor(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, "it takes only options");
    json_auto_t *findings = json_array();
    bool began = progress_begin("testing the sandbox");
    check_sandbox(findings);
    progress_end(&began);
    check_policy(findings, options);

    int problems = 0;
    JSON_EACH (finding, findings) {
        problems += !json_flag_at(finding, "ok");
        if (!json_flag_at(options, "json"))
            print_finding(finding);
    }
    if (json_flag_at(options, "json"))
        command_print_json(findings);
    return command_finish(problems, NULL);
}
