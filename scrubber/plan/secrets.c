/* Settles before launch how the broker will get each secret, and looks at those that are cheap to look at. */
#include "scrubber/plan/secrets.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/audit_section.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "scrubber/plan/written.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_references(json_t *references, const char *provider, json_t *settings)
{
    const char *key = NULL;
    json_t *place = NULL;
    json_object_foreach (json_object_get(settings, "secrets"), key, place)
        json_array_append_new(references,
                              json_pack("{ss ss sO sO}", "provider", provider, "key", key, "reference",
                                        json_object_get(settings, key), "place", place));
}

json_t *secret_references(const json_t *policy)
{
    json_t *references = json_array();
    const char *provider = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(policy, "providers"), provider, settings)
        add_references(references, provider, settings);
    json_auto_t *holders = audit_secret_holders(json_object_get(policy, "audit"));
    JSON_EACH (holder, holders)
        add_references(references, AUDIT_SECRETS_OWNER, holder);
    json_array_extend(references, policy_get(policy, "service", "secrets"));
    return references;
}

json_t *secret_command_paths(const char *reference)
{
    json_t *paths = json_array();
    json_auto_t *words =
        text_after(reference, "command:") ? command_split(text_after(reference, "command:")) : NULL;
    JSON_EACH (word, words) {
        const char *text = json_string_value(word);
        const char *path = text[0] != '/' && strchr(text, '=') ? strchr(text, '=') + 1 : text;
        /* The command of a provider that lends nothing in this run is still as it was written. */
        AUTO_FREE char *expanded = text_after(path, "~/") ? path_absolute(path, "/") : NULL;
        if (expanded || path[0] == '/')
            json_list_add(paths, expanded ? expanded : path);
    }

    char head[256] = {0};
    const char *program = json_string_value(json_array_get(paths, 0));
    AUTO_CLOSE int fd = program ? open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0 && read(fd, head, sizeof(head) - 1) > 0 && text_after(head, "#!")) {
        char *interpreter = head + 2 + strspn(head + 2, " \t");
        interpreter[strcspn(interpreter, " \t\r\n")] = '\0';
        json_array_insert_new(paths, 1, json_bytes(interpreter));
    }
    return paths;
}

/* A colon-separated list, without the paths that a sandbox can write. */
static char *without_written(const struct plan *plan, const char *value, bool absolute_only)
{
    AUTO_BUF struct buf kept = BUF(strlen(value) + 1);
    AUTO_FREE char *copy = xstrdup(value);
    size_t count = 0;
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, ":");
        bool absolute = item[0] == '/';
        if (absolute ? !reached_through_written(item, plan->writable) : !absolute_only)
            buf_printf(&kept, "%s%s", count++ ? ":" : "", item);
    }
    return xstrdup(buf_text(&kept));
}

json_t *broker_environment(const struct plan *plan)
{
    json_t *variables = json_array();
    for (char **variable = environ; variable && *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (!equals)
            continue;
        AUTO_FREE char *value = without_written(plan, equals + 1, text_after(*variable, "PATH="));
        AUTO_FREE char *whole = xasprintf("%.*s=%s", (int)(equals - *variable), *variable, value);
        /* In a list of options, such as NODE_OPTIONS, the path cannot be taken out alone. */
        bool mentions = false;
        JSON_EACH (folder, plan->writable) {
            AUTO_FREE char *prefix = xasprintf("%s/", json_string_value(folder));
            mentions = mentions || strstr(value, prefix);
        }
        if (!mentions && (value[0] || !equals[1]))
            json_array_append_new(variables, json_bytes(whole));
    }
    return variables;
}

int secret_resolve_command(const struct plan *plan, json_t *settings, const char *key, struct error *error)
{
    const char *whole = json_text_at(settings, key);
    const char *inner = ref_innermost(whole);
    json_auto_t *words = command_split(text_after(inner, "command:"));
    JSON_EACH (word, words) {
        AUTO_FREE char *expanded =
            text_after(json_string_value(word), "~/") ? path_absolute(json_string_value(word), "/") : NULL;
        if (expanded)
            json_string_set_nocheck(word, expanded);
    }
    const char *name = json_string_value(json_array_get(words, 0));
    if (strchr(name, '/') && name[0] != '/')
        return fail(error, "its command is a relative path, but runs from /; give its full path");
    AUTO_FREE char *folders =
        getenv("PATH") && name[0] != '/' ? without_written(plan, getenv("PATH"), true) : NULL;
    AUTO_FREE char *program = name[0] == '/' ? xstrdup(name) : path_search(name, folders);
    if (!program || access(program, X_OK) < 0)
        return fail(error, "its command was not found, or only where a sandbox can write; install it, or "
                           "give its full path");

    json_string_set_nocheck(json_array_get(words, 0), program);
    AUTO_FREE char *command = command_join(words);
    if (json_object_set_new(settings, key,
                            json_sprintf("%.*scommand:%s", (int)(inner - whole), whole, command)) < 0)
        return fail(error, "the path of its command is not UTF-8; move it");
    return 0;
}

static int prepare(const struct plan *plan, json_t *settings, const char *key, struct error *error)
{
    const char *whole = json_text_at(settings, key);
    const char *reference = ref_innermost(whole);
    json_auto_t *token = pkcs11_ref_parts(whole);
    if (ref_only_signs(whole) && !text_equal(key, "key"))
        return fail(
            error,
            "a key in a token or a KMS can only sign, and this secret must be read; use another reference");
    if (token && access(json_text_at(token, "module"), R_OK) < 0)
        return fail(error, "its PKCS#11 module cannot be read; install it, or correct module-path");
    if (text_after(reference, "command:"))
        return secret_resolve_command(plan, settings, key, error);
    if (text_equal(reference, "env") && (!getenv(AWS_ID_VARIABLE) || !getenv(AWS_SECRET_VARIABLE)))
        return fail(error, AWS_ID_VARIABLE " and " AWS_SECRET_VARIABLE
                                           " are not set; export them before you start stint");
    if (!secret_ref_is_local(reference))
        return 0;
    AUTO_BUF struct buf secret = BUF(SECRET_MAX);
    const struct provider_kind *kind = provider_kind_of(settings);
    if (secret_read_local(reference, &secret, error) < 0)
        return -1;
    return kind->check_secret && reference == whole ? kind->check_secret(&secret, error) : 0;
}

static int prepare_all(const struct plan *plan, json_t *settings, struct error *error)
{
    const char *key = NULL;
    json_t *place = NULL;
    json_object_foreach (json_object_get(settings, "secrets"), key, place)
        if (prepare(plan, settings, key, error) < 0)
            return fail(error, "%s: %s", json_string_value(place), error->text);
    return 0;
}

/* The name of the `oidc` provider that signs for this one, or NULL. */
static const char *identity_of(const json_t *settings)
{
    return text_after(ref_innermost(json_text_or(settings, "source", "")), "oidc:");
}

static const char *identity_audience(const json_t *settings)
{
    bool aws = text_equal(json_text_at(settings, "type"), "aws");
    return json_text_or(settings, "audience", aws ? "sts.amazonaws.com" : "api://AzureADTokenExchange");
}

int secrets_prepare(const struct plan *plan, const char *provider, struct error *error)
{
    json_t *settings = policy_get(plan->policy, "providers", provider);
    if (prepare_all(plan, settings, error) < 0)
        return -1;
    const char *name = identity_of(settings);
    if (!name)
        return 0;
    json_t *signing = policy_get(plan->policy, "providers", name);
    if (!text_equal(json_text_at(signing, "type"), "oidc"))
        return fail(error, "%s: names no provider with \"type: oidc\"; add one, or correct the name",
                    json_text_at(json_object_get(settings, "secrets"), "source"));
    json_object_set_new(
        settings, "identity",
        json_pack("{ss sO ss}", "name", name, "settings", signing, "audience", identity_audience(settings)));
    return prepare_all(plan, signing, error);
}

int secrets_refuse_planted(const json_t *policy, const char *provider, struct error *error)
{
    json_auto_t *references = secret_references(policy);
    JSON_EACH (entry, references) {
        const char *owner = json_text_at(entry, "provider");
        if (!text_equal(owner, provider) &&
            !text_equal(owner, identity_of(policy_get(policy, "providers", provider))))
            continue;
        json_auto_t *paths = secret_command_paths(ref_innermost(json_text_at(entry, "reference")));
        json_auto_t *token = pkcs11_ref_parts(json_text_at(entry, "reference"));
        json_array_append(paths, json_object_get(token, "module"));
        JSON_EACH (path, paths)
            if (reached_through_written(json_string_value(path), NULL))
                return fail(error,
                            "%s: it would use %s, where a sandbox has been able to write; check that file, "
                            "and move it elsewhere",
                            json_text_at(entry, "place"), json_string_value(path));
    }
    return 0;
}

static bool lends_here(const struct plan *plan, const char *provider)
{
    JSON_EACH (loan, plan->loans)
        if (text_equal(json_text_at(loan, "provider"), provider))
            return true;
    return false;
}

static bool enters(const struct plan *plan, const char *variable)
{
    return variable && getenv(variable) &&
           text_equal(json_text_at(plan->environment, variable), getenv(variable));
}

static int check_variables(const struct plan *plan, const json_t *entry, struct error *error)
{
    const char *reference = ref_innermost(json_text_at(entry, "reference"));
    if (enters(plan, text_after(reference, "env:")) ||
        (text_equal(reference, "env") &&
         (enters(plan, AWS_SECRET_VARIABLE) || enters(plan, AWS_TOKEN_VARIABLE))))
        return fail(error,
                    "%s: the variable that holds this secret would enter the sandbox; take it out of --env "
                    "and sandbox.env, or rename it",
                    json_text_at(entry, "place"));
    return 0;
}

static const char *issuer_of(const struct plan *plan, const char *provider)
{
    return provider ? json_text_at(policy_get(plan->policy, "providers", provider), "issuer") : NULL;
}

/*
 * With the very token that a cloud trusts, the command could go there itself, and skip that grant's limits.
 * A cloud knows the issuer, not the provider's name, and several providers may share one.
 */
static int check_audience(const struct plan *plan, const json_t *loan, struct error *error)
{
    const char *issuer = issuer_of(plan, json_text_at(loan, "provider"));
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(plan->policy, "providers"), name, settings)
        if (issuer && text_equal(issuer_of(plan, identity_of(settings)), issuer) &&
            text_ends_with(json_text_or(loan, "audience", ""), identity_audience(settings)))
            return fail(
                error,
                "%s: this token is the source of %s, and would let the command around that provider's "
                "grants; choose another audience",
                json_text_at(loan, "rule"), name);
    return 0;
}

int plan_secrets(struct plan *plan, struct error *error)
{
    json_auto_t *references = secret_references(plan->policy);
    JSON_EACH (entry, references)
        if (check_variables(plan, entry, error) < 0)
            return -1;
    JSON_EACH (loan, plan->loans)
        if (check_audience(plan, loan, error) < 0)
            return -1;
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(plan->policy, "providers"), name, settings)
        if (lends_here(plan, name) && secrets_prepare(plan, name, error) < 0)
            return -1;
    return 0;
}
