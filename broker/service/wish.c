#include "broker/service/wish.h"

#include "common/policy/kind.h"
#include "common/text.h"

#include <string.h>

#define TYPE "urn:ietf:params:oauth:token-type:"
#define PERMISSIONS_MOST 128
#define NAME_MAX_LEN 64

static const char *const wish_parameters[] = {"resource", "audience", "scope", "trim",
                                              "ttl",      "variant",  NULL};

static int check_flag(const struct request *request, const char *name, struct error *error)
{
    const char *value = request_parameter(request, name);
    return !value || text_equal(value, "true") || text_equal(value, "false")
               ? 0
               : fail(error, "%s must be true or false", name);
}

static int check_types(const struct request *request, struct error *error)
{
    static const char *const subjects[] = {TYPE "jwt", TYPE "id_token", TYPE "access_token", NULL};
    const char *subject = request_parameter(request, "subject_token_type");
    const char *requested = request_parameter(request, "requested_token_type");
    if (request_parameter(request, "subject_token") ? !text_in(subject, subjects) : subject != NULL)
        return fail(error, "subject_token and subject_token_type go together, and the type is " TYPE "jwt");
    if (requested && !text_equal(requested, TYPE "access_token"))
        return fail(error, "requested_token_type can only be " TYPE "access_token");
    if (request_parameter(request, "actor_token") || request_parameter(request, "actor_token_type"))
        return fail(error, "nobody can act for another here; leave out actor_token");
    return 0;
}

int wish_check_envelope(const struct request *request, struct error *error)
{
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (request->parameters, name, values)
        if (json_array_size(values) > 1)
            return fail(error, "%.32s is given twice; a token is for one repository, from one provider",
                        name);
    const char *run = request_parameter(request, "run");
    if (run && (!text_made_of(run, TEXT_HEX) || strlen(run) > WISH_RUN_MAX_LEN))
        return fail(error, "run must be up to %d hex digits", WISH_RUN_MAX_LEN);
    return check_types(request, error) < 0 ? -1 : check_flag(request, "fresh", error);
}

int wish_read_resource(const struct request *request, struct repo *repo, struct error *error)
{
    const char *url = request_parameter(request, "resource");
    *repo = (struct repo){{0}, {0}};
    if (json_array_size(json_object_get(request->parameters, "resource")) > 1 ||
        (url && (!text_after(url, "https://") || strchr(url, '@') || repo_from_url(url, repo) < 0)))
        return fail(error, "resource must be one repository's URL, as in https://github.com/OWNER/NAME");
    return 0;
}

static int read_scope(const char *scope, json_t *permissions, struct error *error)
{
    AUTO_FREE char *words = xstrdup(scope);
    char *rest = NULL;
    for (char *level = strtok_r(words, " ", &rest); level; level = strtok_r(NULL, " ", &rest)) {
        const char *name = strsep(&level, ":");
        if (!text_made_of(name, TEXT_LOWER "_") || strlen(name) > NAME_MAX_LEN ||
            permission_rank(level) == 0 || json_object_get(permissions, name) ||
            json_object_size(permissions) == PERMISSIONS_MOST)
            return fail(error, "scope must name each permission once, as in \"contents:read issues:write\"");
        json_object_set_new(permissions, name, json_string(level));
    }
    /* GitHub reads no permissions as all of them. */
    return json_object_size(permissions) > 0 ? 0 : fail(error, "scope is blank; leave it out");
}

int wish_read(const struct request *request, struct wish *wish, struct error *error)
{
    const char *scope = request_parameter(request, "scope");
    const char *ttl = request_parameter(request, "ttl");
    uint64_t seconds = 0;
    *wish = (struct wish){
        .provider = request_parameter(request, "audience"),
        .permissions = scope ? json_object() : NULL,
        .trim = text_equal(request_parameter(request, "trim"), "true"),
        .variant = request_parameter(request, "variant"),
    };
    if (wish_read_resource(request, &wish->repo, error) < 0 || check_flag(request, "trim", error) < 0 ||
        (scope && read_scope(scope, wish->permissions, error) < 0))
        return -1;
    if (!wish->repo.path[0] && !wish->provider)
        return fail(error, "name a repository's URL in resource, a provider in audience, or both");
    if (ttl && (text_to_number(ttl, INT32_MAX, &seconds) < 0 || seconds == 0))
        return fail(error, "ttl must be a number of seconds, 1 or more");
    wish->ttl = (int64_t)seconds;
    return 0;
}

void wish_clear(struct wish *wish)
{
    json_decref(TAKE(wish->permissions));
}

void wish_add_key(const struct request *request, struct buf *key)
{
    STRV_EACH (name, wish_parameters) {
        const char *value = request_parameter(request, name);
        buf_add_text(key, value ? value : "");
        buf_add_char(key, '\n');
    }
}
