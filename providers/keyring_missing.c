/* Stands in for keyring.c in a build without libsecret. */
#include "providers/keyring.h"

static int missing(struct error *error)
{
    return fail(error, "this stint was built without the keyring; build it with -Dkeyring=enabled, or use a "
                       "file: reference");
}

int keyring_find(UNUSED const char *name, UNUSED struct buf *secret, struct error *error)
{
    return missing(error);
}

int keyring_read(UNUSED const char *name, UNUSED struct buf *secret, struct error *error)
{
    return missing(error);
}

int keyring_store(UNUSED const char *name, UNUSED const char *secret, struct error *error)
{
    return missing(error);
}

int keyring_remove(UNUSED const char *name, struct error *error)
{
    return missing(error);
}

json_t *keyring_list(struct error *error)
{
    (void)missing(error);
    return NULL;
}
