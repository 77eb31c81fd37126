#include "providers/keyring.h"

#include "common/text.h"
#include "providers/library.h"

#include <libsecret/secret.h>
#include <pthread.h>
#include <string.h>

#define LIBRARY "libsecret-1.so.0"
#define ATTRIBUTE "name"

#define FUNCTIONS(each)                                                                                      \
    each(secret_password_lookup_sync) each(secret_password_store_sync) each(secret_password_clear_sync)      \
        each(secret_password_search_sync) each(secret_password_free) each(secret_retrievable_get_attributes) \
            each(g_hash_table_lookup) each(g_hash_table_unref) each(g_object_unref) each(g_list_free_full)   \
                each(g_error_free)

static struct {
    FUNCTIONS(LIBRARY_MEMBER)
    bool loaded;
} lib;

static const SecretSchema schema = {.name = "stint.Key",
                                    .attributes = {{ATTRIBUTE, SECRET_SCHEMA_ATTRIBUTE_STRING}}};

static void load_once(void)
{
    struct library library = library_open(LIBRARY);
    FUNCTIONS(LIBRARY_FIND)
    lib.loaded = library.whole;
}

static int load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return lib.loaded ? 0
                      : fail(error, "cannot load " LIBRARY "; install libsecret, or use a file: reference");
}

static int unreachable_keyring(GError *problem, struct error *error)
{
    error_set(error,
              "cannot use the desktop keyring (%.200s); start and unlock one, or use a file: reference",
              problem->message);
    lib.g_error_free(problem);
    return -1;
}

int keyring_find(const char *name, struct buf *secret, struct error *error)
{
    if (load(error) < 0)
        return -1;
    GError *problem = NULL;
    char *found = lib.secret_password_lookup_sync(&schema, NULL, &problem, ATTRIBUTE, name, NULL);
    if (problem)
        return unreachable_keyring(problem, error);
    if (!found)
        return 0;
    buf_add_text(secret, found);
    lib.secret_password_free(found);
    return secret->full ? fail(error, "the keyring's entry is too large; import it again") : 1;
}

int keyring_read(const char *name, struct buf *secret, struct error *error)
{
    int found = keyring_find(name, secret, error);
    if (found == 0)
        return fail(
            error,
            "the keyring is locked, or has no key of that name; see `stint key list` and `stint key import`");
    return found < 0 ? -1 : 0;
}

int keyring_store(const char *name, const char *secret, struct error *error)
{
    if (load(error) < 0)
        return -1;
    GError *problem = NULL;
    AUTO_FREE char *label = xasprintf("stint key %s", name);
    if (lib.secret_password_store_sync(&schema, SECRET_COLLECTION_DEFAULT, label, secret, NULL, &problem,
                                       ATTRIBUTE, name, NULL))
        return 0;
    return problem ? unreachable_keyring(problem, error)
                   : fail(error, "the keyring did not take the key; unlock it");
}

int keyring_remove(const char *name, struct error *error)
{
    if (load(error) < 0)
        return -1;
    GError *problem = NULL;
    if (lib.secret_password_clear_sync(&schema, NULL, &problem, ATTRIBUTE, name, NULL))
        return 0;
    return problem ? unreachable_keyring(problem, error)
                   : fail(error, "the keyring is locked, or has no key named %s; see `stint key list`", name);
}

json_t *keyring_list(struct error *error)
{
    if (load(error) < 0)
        return NULL;
    GError *problem = NULL;
    GList *items = lib.secret_password_search_sync(&schema, SECRET_SEARCH_ALL, NULL, &problem, NULL);
    if (problem) {
        (void)unreachable_keyring(problem, error);
        return NULL;
    }
    json_t *names = json_array();
    for (const GList *item = items; item; item = item->next) {
        GHashTable *attributes = lib.secret_retrievable_get_attributes(item->data);
        const char *name = lib.g_hash_table_lookup(attributes, ATTRIBUTE);
        if (!name || !text_after(name, KEYRING_LOGIN_PREFIX))
            json_array_append_new(names, json_printable(name ? name : "(locked)"));
        lib.g_hash_table_unref(attributes);
    }
    lib.g_list_free_full(items, lib.g_object_unref);
    return names;
}
