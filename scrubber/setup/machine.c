#include "scrubber/setup/machine.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/lending.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/broker_client.h"
#include "scrubber/commands/commands.h"
#include "scrubber/git/remote.h"
#include "scrubber/home/home.h"
#include "scrubber/setup/shims.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_host(const char *text)
{
    struct endpoint host;
    return endpoint_parse(text, strlen(text), &host) == 0;
}

static bool is_repo_pattern(const char *text)
{
    struct repo pattern;
    return repo_pattern_parse(text, &pattern) == 0;
}

static bool is_access(const char *text)
{
    return text_equal(text, "read") || text_equal(text, "write");
}

/* As in a run, a remote that a sandbox could have written does not count, and its pin does. */
static void find_origin(struct machine *machine)
{
    struct workspace *workspace = &machine->plan.workspace;
    struct error ignored;
    struct repo origin;
    if (workspace_find(workspace, machine->plan.user.home, &ignored) < 0)
        return;
    const char *pin = json_text_at(workspace->record, "origin");
    json_auto_t *config = pin || workspace->written ? NULL : git_workspace_config(workspace, &ignored);
    if (pin ? repo_parse(pin, &origin) == 0 : config && git_remote_repo(config, "origin", &origin))
        machine->origin = origin;
}

static json_t *find_gh_hosts(const struct plan *plan)
{
    json_t *hosts = json_array();
    const char *named = getenv("GH_HOST");
    if (named && is_host(named))
        json_list_add(hosts, named);
    AUTO_FREE char *config = xdg_folder("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *path = getenv("GH_CONFIG_DIR") ? path_join(getenv("GH_CONFIG_DIR"), "hosts.yml")
                                                   : path_join(config, "gh/hosts.yml");
    AUTO_BUF struct buf text = BUF(MIB);
    struct error ignored;
    CLEANUP(document_free)
    struct node *root = home_read_host_file(plan, path, &text) ? document_parse(path, &text, &ignored) : NULL;
    for (const struct node *key = root && root->kind == NODE_MAP ? root->first : NULL; key;
         key = key->next->next)
        if (key->text && is_host(key->text))
            json_list_add(hosts, key->text);
    if (getenv("GH_TOKEN") || getenv("GITHUB_TOKEN"))
        json_list_add(hosts, REPO_DEFAULT_HOST);
    return hosts;
}

int machine_look(struct machine *machine, json_t *options, struct error *error)
{
    const char *named =
        option_value(options, "config") ? option_value(options, "config") : getenv("STINT_CONFIG");
    machine->policy_path = named && named[0] ? path_from_here(named) : policy_default_path();
    struct stat st;
    machine->has_policy = lstat(machine->policy_path, &st) == 0;

    /* A policy that is named must exist, and this one may not yet. */
    (void)unsetenv("STINT_CONFIG");
    json_t *rules =
        machine->has_policy ? json_pack("{s[o]}", "config", json_bytes(machine->policy_path)) : json_object();
    if (plan_make_rules(&machine->plan, rules, error) < 0)
        return -1;
    if (option_value(options, "ca-file")) {
        AUTO_FREE char *roots = path_from_here(option_value(options, "ca-file"));
        if (access(roots, R_OK) < 0)
            return fail_errno(error, "cannot read %s", roots);
        if (json_object_set_new(machine->plan.network, "ca_file", json_string(roots)) < 0)
            return fail(error, "the path after --ca-file is not UTF-8; move the file");
    }
    find_origin(machine);
    machine->gh_hosts = find_gh_hosts(&machine->plan);
    return 0;
}

void machine_clear(struct machine *machine)
{
    plan_clear(&machine->plan);
    free(machine->policy_path);
    json_decref(machine->gh_hosts);
    *machine = (struct machine){0};
}

void machine_choose_host(struct machine *machine, const struct interview *interview)
{
    static const struct question question = {"host", "Which forge are your repositories on?",
                                             "its host alone, such as " REPO_DEFAULT_HOST, is_host};
    const char *gh_host = json_string_value(json_array_get(machine->gh_hosts, 0));
    const char *usual = gh_host ? gh_host : REPO_DEFAULT_HOST;
    const char *answer =
        question_ask(interview, &question, machine->origin.host[0] ? machine->origin.host : usual);
    struct endpoint host = {0};
    (void)endpoint_parse(answer, strlen(answer), &host);
    json_object_set_new(interview->options, "host",
                        json_pack("[s]", endpoint_format(&host, PORT_HTTPS).text));
    machine->host = option_value(interview->options, "host");
}

const char *machine_choose_repos(const struct interview *interview, const char *owner)
{
    static const struct question question = {"repos", "Runs in which repositories may borrow?",
                                             "OWNER/NAME, where * stands for any text", is_repo_pattern};
    AUTO_FREE char *usual = xasprintf("%s/*", owner ? owner : "*");
    return question_ask(interview, &question, usual);
}

bool machine_choose_access(const struct interview *interview)
{
    static const struct question question = {
        "access", "May they only read, or also write: push branches, and open pull requests?",
        "read or write", is_access};
    return text_equal(question_ask(interview, &question, "write"), "write");
}

char *machine_origin_owner(const struct machine *machine)
{
    return text_equal(machine->origin.host, machine->host) ? path_parent(machine->origin.path) : NULL;
}

json_t *machine_ask_forge(const struct machine *machine, json_t *request, struct error *error)
{
    json_auto_t *input = request;
    json_object_update_new(input, json_pack("{ss so sO}", "host", machine->host, "api_url",
                                            github_api_url(machine->host), "network", machine->plan.network));
    AUTO_BUF struct buf text = BUF(MIB);
    AUTO_CLOSE int output = memory_file("answer", "", 0);
    error_set(error, "stint-broker gave no answer; reinstall stint");
    (void)fflush(stdout);
    if (broker_command(&machine->plan, (const char *const[]){"stint-broker", "setup", NULL}, input, output,
                       error) != 0 ||
        lseek(output, 0, SEEK_SET) < 0 || read_all(output, &text) < 0)
        return NULL;
    json_auto_t *answer = json_parse_object(buf_text(&text), text.len);
    if (!json_text_at(answer, "error"))
        return TAKE(answer);
    error_set(error, "%s", json_text_at(answer, "error"));
    return NULL;
}

int machine_finish(const struct machine *machine, const char *next)
{
    char name[] = "doctor";
    char flag[] = "--config";
    (void)putchar('\n');
    int status = command_doctor((char *[]){name, flag, machine->policy_path, NULL});
    (void)putchar('\n');
    AUTO_FREE char *usual = policy_default_path();
    if (!text_equal(usual, machine->policy_path))
        command_print("Commands find this policy by STINT_CONFIG=%s", machine->policy_path);
    if (status == EXIT_SUCCESS)
        command_print("Next: %s", next);
    else
        command_print("Mend that, and run `stint doctor` again. Then: %s", next);
    return status != EXIT_SUCCESS;
}

char *machine_first_run(void)
{
    struct error ignored;
    json_auto_t *agents = installed_agents(&ignored);
    const char *agent = json_object_iter_key(json_object_iter(agents));
    return xasprintf("stint run -- %s", agent ? agent : "bash");
}
