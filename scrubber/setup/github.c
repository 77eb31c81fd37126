/* `stint init github`: creates or imports a GitHub App, adds it to the policy, and sees it installed. */
#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/process.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/plan/written.h"
#include "scrubber/setup/edit.h"
#include "scrubber/setup/grant_text.h"
#include "scrubber/setup/machine.h"
#include "scrubber/setup/manifest.h"
#include "scrubber/setup/setup.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APP_NAME_MAX 34
#define OWNER_MAX 64
#define WAIT_USUAL "15m"
#define INSTALL_POLL_S 2

static const struct command_help help = {
    .usage = "init github [OPTIONS] | --app-id ID --key FILE [OPTIONS]",
    .about =
        "Creates a GitHub App with no more permissions than runs need, or imports one. It keeps the key in "
        "the\nkeyring, or else in a private file, adds the App to the policy, and waits until it is "
        "installed.\n\n"
        "Examples: stint init github --org acme\n"
        "          stint init github --no-browser\n"
        "          stint init github --app-id 12345 --key ~/Downloads/my-app.private-key.pem",
    .options =
        (const struct option_spec[]){
            {"org", "NAME|none", "the organisation that owns the App; none is your own account"},
            {"name", "NAME", "the App's name"},
            {"no-browser", NULL, "print addresses for a browser on another machine, as over SSH"},
            {"port", "PORT", "the port on the loopback to which GitHub sends the browser back"},
            {"wait", "DURATION", "how long to wait for each step in the browser; by default " WAIT_USUAL},
            {"app-id", "ID", "import the App that has this id or client id"},
            {"key", "FILE", "and this private key"},
            {"store", "keyring|file", "where the key must go"},
            {"provider", "NAME", "the App's name in the policy; by default github"},
            OPTIONS_OF_POLICY,
            {0},
        },
};

struct job {
    struct machine machine;
    struct interview interview;
    const char *provider;
    int64_t wait_s;
    uint64_t port;
    json_t *permissions;
    json_t *app; /* See broker/setup.c. */
};

static void job_clear(struct job *job)
{
    machine_clear(&job->machine);
    json_decref(job->interview.options);
    json_decref(job->permissions);
    json_decref(job->app);
}

static const char *option_or(const struct job *job, const char *name, const char *otherwise)
{
    const char *value = option_value(job->interview.options, name);
    return value ? value : otherwise;
}

static bool is_owner(const char *text)
{
    return text_made_of(text, TEXT_ALNUM "-_") && strlen(text) <= OWNER_MAX;
}

static bool is_app_name(const char *text)
{
    return text_made_of(text, TEXT_ALNUM "-_. ") && strlen(text) <= APP_NAME_MAX;
}

/* A private App can be installed only where it is owned, so the usual owner is that of this checkout. */
static char *choose_form_url(struct job *job)
{
    static const struct question question = {
        "org", "Which organisation has the repositories? For your own account, write none.",
        "the organisation's name as in its address, or none", is_owner};
    struct error ignored;
    AUTO_FREE char *owner = option_or(job, "org", NULL) ? NULL : machine_origin_owner(&job->machine);
    json_auto_t *account =
        owner && is_owner(owner)
            ? machine_ask_forge(&job->machine, json_pack("{ss ss}", "op", "account", "name", owner), &ignored)
            : NULL;
    const char *org =
        question_ask(&job->interview, &question, json_flag_at(account, "organisation") ? owner : "none");
    /* Now if it can be, so that no question waits while the user is in the browser. */
    if (!text_equal(org, "none"))
        (void)machine_choose_repos(&job->interview, org);
    return text_equal(org, "none")
               ? xasprintf("https://%s/settings/apps/new", job->machine.host)
               : xasprintf("https://%s/organizations/%s/settings/apps/new", job->machine.host, org);
}

/* With no hook_attributes and no events, GitHub sends the App nothing. */
static json_t *choose_manifest(struct job *job)
{
    static const struct question question = {"name", "What shall the App be called? Its name must be unused.",
                                             "up to 34 letters, digits, blanks, - and _", is_app_name};
    char unique[7] = "";
    (void)random_hex(unique, sizeof(unique));
    const char *user = job->machine.plan.user.name;
    AUTO_FREE char *usual = xasprintf("stint-%.20s-%s", is_owner(user) ? user : "app", unique);
    json_t *permissions = json_copy(job->permissions);
    json_object_set_new(permissions, "metadata", json_string("read"));
    return json_pack("{ss so ss sb so}", "name", question_ask(&job->interview, &question, usual), "url",
                     json_sprintf("https://%s", job->machine.host), "description",
                     "Short-lived tokens for commands under stint.", "public", false, "default_permissions",
                     permissions);
}

static bool open_browser(const struct job *job, const char *url)
{
    const char *named = getenv("BROWSER");
    bool has_own = named && named[0];
    if (json_flag_at(job->interview.options, "no-browser") ||
        (!has_own && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY")))
        return false;
    AUTO_FREE char *program = has_own && named[0] == '/'
                                  ? xstrdup(named)
                                  : path_search(has_own ? named : "xdg-open", getenv("PATH"));
    return program && !reached_through_written(program, NULL) &&
           process_start(&(struct process_spec){program, (const char *const[]){program, url, NULL}, NULL,
                                                (const int[]){-1, -1, -1}, 3}) > 0;
}

static void lead_to_browser(const struct job *job, const struct manifest_flow *flow)
{
    AUTO_FREE char *local = manifest_local_url(flow);
    AUTO_FREE char *portable = manifest_portable_url(flow);
    if (open_browser(job, local))
        printf("Confirm the App in your browser. If none has opened, go to:\n\n  %s\n\n", local);
    else
        printf("In a browser on this machine, or after `ssh -L %u:127.0.0.1:%u`, go to:\n\n  %s\n\n"
               "Or paste this into the address bar of a browser anywhere:\n\n  %s\n\n"
               "Once you have confirmed the App, that browser ends on a page that does not load.\n"
               "Paste that page's address here.\n",
               flow->port, flow->port, local, portable);
    (void)fflush(stdout);
}

/* A request for the broker that ends with a key, which it stores. */
static json_t *keeping_request(const struct job *job, const char *op)
{
    AUTO_FREE char *folder = path_parent(job->machine.policy_path);
    return json_pack("{ss so ss*}", "op", op, "folder", json_bytes(folder), "store",
                     option_or(job, "store", NULL));
}

static int create_app(struct job *job, struct error *error)
{
    AUTO_FREE char *form_url = choose_form_url(job);
    json_auto_t *manifest = choose_manifest(job);
    struct manifest_flow flow;
    AUTO_FREE char *code = NULL;
    if (manifest_begin(&flow, form_url, manifest, (uint16_t)job->port, error) == 0) {
        lead_to_browser(job, &flow);
        code = manifest_await_code(&flow, job->wait_s, error);
    }
    if (code) {
        json_t *request = keeping_request(job, "convert");
        json_object_set_new(request, "code", json_string(code));
        job->app = machine_ask_forge(&job->machine, request, error);
    }
    manifest_end(&flow, json_text_at(job->app, "install_url"));
    return job->app ? 0 : -1;
}

/* A grant that asked for more than the App has would get no token at all. */
static int fit_permissions(struct job *job, struct error *error)
{
    json_t *has = json_object_get(job->app, "permissions");
    json_auto_t *spare = json_copy(has);
    json_object_del(spare, "metadata");
    const char *name = NULL;
    json_t *level = NULL;
    void *next = NULL;
    json_object_foreach_safe (job->permissions, next, name, level) {
        int lacks = permission_rank(json_string_value(level)) - permission_rank(json_text_at(has, name));
        if (lacks >= 0)
            json_object_del(spare, name);
        if (lacks <= 0)
            continue;
        say("the App lacks %s %s, so the grant does too", name, json_string_value(level));
        (void)(json_text_at(has, name) ? json_object_set(job->permissions, name, json_object_get(has, name))
                                       : json_object_del(job->permissions, name));
    }
    AUTO_FREE char *listed = json_object_size(spare) > 0 ? permissions_format(spare) : NULL;
    if (listed)
        say("the App has more than runs need (%s); no token will, but its key does", listed);
    return json_object_size(job->permissions) > 0
               ? 0
               : fail(error, "the App has no permission that runs use; give it Contents, and run this again");
}

static int import_app(struct job *job, struct error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *file = path_absolute(option_or(job, "key", ""), here ? here : "/");
    json_t *request = keeping_request(job, "import");
    if (json_object_update_new(request, json_pack("{ss so}", "id", option_or(job, "app-id", ""), "key",
                                                  json_sprintf("file:%s", file))) < 0) {
        json_decref(request);
        return fail(error, "--app-id and --key must be UTF-8");
    }
    job->app = machine_ask_forge(&job->machine, request, error);
    if (!job->app)
        return -1;
    say("the key has been copied, so the new provider does not need %s", file);
    return fit_permissions(job, error);
}

static int new_policy_text(const struct job *job, const struct lending_text *lending, struct buf *text)
{
    buf_add_text(text, POLICY_HEAD);
    lending_add(text, lending);
    if (!option_or(job, "ca-file", NULL))
        return 0;
    buf_add_text(text, "\nnetwork:\n  ca_file: ");
    yaml_add(text, json_object_get(job->machine.plan.network, "ca_file"));
    return buf_add_char(text, '\n');
}

static int add_to_policy(struct job *job, struct error *error)
{
    const struct machine *machine = &job->machine;
    const char *path = machine->policy_path;
    json_auto_t *settings =
        json_pack("{ss sO ss sO}", "type", "github-app", "app_id", json_object_get(job->app, "id"), "host",
                  machine->host, "key", json_object_get(job->app, "key"));
    AUTO_FREE char *remark = xasprintf("The App at %s", json_text_at(job->app, "url"));
    const struct lending_text lending = {
        job->provider, remark, settings,
        machine_choose_repos(&job->interview, json_text_at(job->app, "owner")), job->permissions};
    AUTO_BUF struct buf text = BUF(EDIT_FILE_MAX);
    bool done = machine->has_policy
                    ? edit_read(path, &text, error) >= 0 &&
                          lending_insert(&text, path, &lending, machine->plan.policy, error) == 0 &&
                          edit_write(path, &text, error) == 0
                    : new_policy_text(job, &lending, &text) == 0 && policy_create(path, &text, error) == 0;
    if (done) {
        command_print(
            machine->has_policy ? "added it to %s, with its grant in front of any other" : "wrote %s", path);
        return 0;
    }
    buf_clear(&text);
    lending_add(&text, &lending);
    printf("%s\n", buf_text(&text));
    return fail(
        error,
        "the policy was left as it is (%.600s); add the lines above yourself, and install the App at %s",
        error->text, json_text_at(job->app, "install_url"));
}

static int await_installation(const struct job *job, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + job->wait_s * MS_PER_S;
    const char *url = json_text_at(job->app, "install_url");
    for (bool first = true;; first = false) {
        json_auto_t *answer = machine_ask_forge(&job->machine,
                                                json_pack("{ss sO sO}", "op", "installed", "id",
                                                          json_object_get(job->app, "id"), "key",
                                                          json_object_get(job->app, "key")),
                                                error);
        if (json_flag_at(answer, "installed"))
            return 0;
        if (!answer || clock_elapsed_ms() >= deadline)
            return fail(error, "%s; the rest is done, so install it at %s",
                        answer ? "the App is not installed yet" : error->text, url);
        if (first)
            printf("Now install it on the repositories that runs may use. Waiting for that:\n\n  %s\n\n",
                   url);
        (void)fflush(stdout);
        (void)sleep(INSTALL_POLL_S);
    }
}

/* Before anything exists on the forge. */
static int check_room(const struct job *job, struct error *error)
{
    const struct machine *machine = &job->machine;
    if (policy_get(machine->plan.policy, "providers", job->provider))
        return fail(error,
                    "the policy has a provider named %s already; for a second App, add --provider NAME",
                    job->provider);
    if (machine->has_policy && option_or(job, "ca-file", NULL))
        return fail(error, "--ca-file is for a new policy; set network.ca_file in %s", machine->policy_path);
    AUTO_FREE char *named = path_parent(machine->policy_path);
    AUTO_FREE char *real = path_resolved(named);
    if (reached_through_written(named, NULL))
        return fail(error, "a sandbox has been able to write %s; keep the policy and its key elsewhere",
                    named);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, real, 0700);
    return folder < 0 || access(real, W_OK) < 0 ? fail_errno(error, "cannot write in %s", named) : 0;
}

static int set_up(struct job *job, struct error *error)
{
    if (machine_look(&job->machine, job->interview.options, error) < 0 || check_room(job, error) < 0)
        return -1;
    machine_choose_host(&job->machine, &job->interview);
    job->permissions = usual_permissions(machine_choose_access(&job->interview));
    /* Its usual answer needs the App's owner, but a bad flag must not wait for that. */
    if (option_or(job, "repos", NULL))
        (void)machine_choose_repos(&job->interview, NULL);
    bool imports = option_or(job, "key", NULL);
    if ((imports ? import_app(job, error) : create_app(job, error)) < 0)
        return -1;
    command_print("%s App %lld; its key is at %s", imports ? "imported" : "created",
                  (long long)json_number_at(job->app, "id"), json_text_at(job->app, "key"));
    if (add_to_policy(job, error) < 0 || await_installation(job, error) < 0)
        return -1;
    command_print("the App is installed");
    AUTO_FREE char *next = machine_first_run();
    return machine_finish(&job->machine, next);
}

int init_github(char **argv)
{
    CLEANUP(job_clear) struct job job = {.interview = {&help, options_parse(&help, argv)}};
    job.provider = option_or(&job, "provider", "github");
    if (argv[0])
        options_misuse(&help, "it takes only options");
    if (!option_or(&job, "app-id", NULL) != !option_or(&job, "key", NULL))
        options_misuse(&help, "to import an App, give both --app-id and --key");
    if (!text_in(option_or(&job, "store", "file"), (const char *const[]){"keyring", "file", NULL}))
        options_misuse(&help, "after --store, write keyring or file");
    if (!text_made_of(job.provider, TEXT_ALNUM "-_") || strlen(job.provider) > 32)
        options_misuse(&help, "after --provider, write up to 32 letters, digits, - and _");
    if (duration_parse(option_or(&job, "wait", WAIT_USUAL), &job.wait_s) < 0)
        options_misuse(&help, "after --wait, write a duration such as 90s or 15m");
    if (text_to_number(option_or(&job, "port", "0"), UINT16_MAX, &job.port) < 0)
        options_misuse(&help, "after --port, write a number up to 65535");
    struct error error;
    return command_finish(set_up(&job, &error), &error);
}
