#include "broker/service/store/setup.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/policy/approve.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "providers/github_api.h"
#include "providers/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REQUESTS_DEFAULT 600
#define MINTS_DEFAULT 60
#define APP_MINTS_DEFAULT 180
#define HANDSHAKES_DEFAULT 6000
#define PER_DEFAULT_S 60
#define OWN_KEY "seal.key"

static int64_t number_or(const json_t *value, int64_t otherwise)
{
    return value ? json_integer_value(value) : otherwise;
}

static void read_limits(struct store_setup *setup)
{
    const json_t *limits = policy_get(setup->policy, "service", "limits");
    setup->requests = number_or(json_object_get(limits, "requests"), REQUESTS_DEFAULT);
    setup->mints = number_or(json_object_get(limits, "mints"), MINTS_DEFAULT);
    setup->app_mints = number_or(json_object_get(limits, "app_mints"), APP_MINTS_DEFAULT);
    setup->handshakes = number_or(json_object_get(limits, "handshakes"), HANDSHAKES_DEFAULT);
    setup->per_ms = number_or(json_object_get(limits, "per"), PER_DEFAULT_S) * MS_PER_S;
    setup->confirms = approve_confirms(json_object_get(setup->policy, "approve"), "mint");
    setup->approve_ms = approve_timeout(json_object_get(setup->policy, "approve")) * MS_PER_S;
}

/* Without the places of its secrets, which move whenever a line is added above. */
static struct digest digest_settings(json_t *settings)
{
    json_auto_t *plain = json_copy(settings);
    json_object_del(plain, "secrets");
    AUTO_BUF struct buf text = BUF(POLICY_FILE_MAX);
    json_add_line(&text, plain);
    return digest_of(text.data, text.len);
}

/* An App's key is read now, so that a bad one is found while the old setup is still in force. */
static int open_sources(struct store_setup *setup, struct error *error)
{
    json_t *providers = json_object_get(setup->policy, "providers");
    setup->sources = xcalloc(json_object_size(providers) + 1, sizeof(struct source));
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (providers, name, settings) {
        struct provider *provider = provider_new(name, settings, setup->network);
        setup->sources[setup->source_count++] = (struct source){provider, digest_settings(settings)};
        if (provider->ops == &github_app_ops && !github_app_load(provider, error))
            return -1;
    }
    return 0;
}

int store_setup_read_database(const json_t *policy, struct buf *url, struct error *error)
{
    if (secret_read(json_string_value(policy_get(policy, "service", "database")), url, error) < 0)
        return fail(error, "service.database: %s", error->text);
    buf_truncate(url, strcspn(buf_text(url), "\r\n"));
    return url->len > 0 ? 0
                        : fail(error, "service.database refers to an empty line; put a PostgreSQL URL there");
}

static int open_folder(struct store_setup *setup, struct error *error)
{
    const char *named = json_string_value(policy_get(setup->policy, "service", "state"));
    AUTO_FREE char *state = state_folder();
    AUTO_FREE char *usual = path_join(state, "service");
    setup->folder = path_resolved(named ? named : usual);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, setup->folder, 0700);
    struct stat st;
    if (folder < 0 || fstat(folder, &st) < 0)
        return fail(error, "cannot open %s: %s; set service.state to a folder that the service can write",
                    setup->folder, strerror(errno));
    if (st.st_uid != geteuid() || (st.st_mode & 022))
        return fail(error, "another user could change %s; make it the service's own, with mode 700",
                    setup->folder);
    return take_fd(&folder);
}

static int make_own_key(int folder)
{
    char hex[65];
    int r = random_hex(hex, sizeof(hex)) < 0 ? -1 : create_file_durably(folder, OWN_KEY, hex, strlen(hex));
    explicit_bzero(hex, sizeof(hex));
    return r;
}

static int read_own_key(struct store_setup *setup, int folder, struct error *error)
{
    AUTO_BUF struct buf secret = BUF(SECRET_MAX);
    if ((faccessat(folder, OWN_KEY, F_OK, 0) < 0 && make_own_key(folder) < 0) ||
        read_file_no_links(folder, OWN_KEY, &secret) < 0)
        return fail_errno(error, "cannot make or read %s/" OWN_KEY, setup->folder);
    return seal_keys_add(&setup->seal, &secret, error) < 0
               ? fail(error, "%s/" OWN_KEY ": %s", setup->folder, error->text)
               : 0;
}

static int read_place_and_keys(struct store_setup *setup, struct error *error)
{
    JSON_EACH (reference, policy_get(setup->policy, "service", "seal_keys")) {
        AUTO_BUF struct buf secret = BUF(SECRET_MAX);
        if (secret_read(json_string_value(reference), &secret, error) < 0 ||
            seal_keys_add(&setup->seal, &secret, error) < 0)
            return fail(error, "service.seal_keys[%zu]: %s", reference_index, error->text);
    }
    if (!policy_get(setup->policy, "service", "database")) {
        AUTO_CLOSE int folder = open_folder(setup, error);
        if (folder < 0)
            return -1;
        return setup->seal.count > 0 ? 0 : read_own_key(setup, folder, error);
    }
    if (setup->seal.count == 0)
        return fail(error,
                    "service.database needs service.seal_keys, which encrypt the tokens kept there; make "
                    "one with `openssl rand -hex 32`, and give it to every replica");
    if (policy_get(setup->policy, "audit", "rotate_size"))
        return fail(error, "audit.rotate_size has no effect on a log in service.database; remove it");
    if (!policy_get(setup->policy, "audit", "key") &&
        (policy_get(setup->policy, "audit", "keep") ||
         policy_get(setup->policy, "audit", "checkpoint_every")))
        return fail(error,
                    "with service.database, audit.keep and audit.checkpoint_every need audit.key; give every "
                    "replica the same one");
    return store_setup_read_database(setup->policy, &setup->database, error);
}

struct store_setup *store_prepare(json_t *policy, struct error *error)
{
    struct store_setup *setup = xcalloc(1, sizeof(*setup));
    *setup = (struct store_setup){.references = 1,
                                  .policy = json_incref(policy),
                                  .network = json_object_get(policy, "network"),
                                  .database = BUF(SECRET_MAX)};
    read_limits(setup);
    if (open_sources(setup, error) == 0 && read_place_and_keys(setup, error) == 0)
        return setup;
    store_setup_free(setup);
    return NULL;
}

struct store_setup *store_setup_hold(struct store_setup *setup)
{
    setup->references++;
    return setup;
}

void store_setup_free(struct store_setup *setup)
{
    if (!setup || --setup->references > 0)
        return;
    for (size_t i = 0; i < setup->source_count; i++)
        provider_free(setup->sources[i].provider);
    free(setup->sources);
    free(setup->folder);
    buf_clear(&setup->database);
    json_decref(setup->policy);
    free_wiped(setup);
}

const struct source *store_setup_source(const struct store_setup *setup, const char *name)
{
    for (size_t i = 0; i < setup->source_count; i++)
        if (text_equal(setup->sources[i].provider->name, name))
            return &setup->sources[i];
    return NULL;
}
