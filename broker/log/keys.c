#include "broker/log/keys.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "providers/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OWN_KEY "own-1.pem"
#define ALGORITHM "ED25519"

void log_key_close(EVP_PKEY **key)
{
    EVP_PKEY_free(TAKE(*key));
}

static EVP_PKEY *from_pem(const struct buf *pem, bool private)
{
    char no_passphrase[] = "";
    BIO *source = BIO_new_mem_buf(buf_text(pem), (int)pem->len);
    AUTO_LOG_KEY EVP_PKEY *key = !source   ? NULL
                                 : private ? PEM_read_bio_PrivateKey(source, NULL, NULL, no_passphrase)
                                           : PEM_read_bio_PUBKEY(source, NULL, NULL, no_passphrase);
    BIO_free(source);
    return key && EVP_PKEY_is_a(key, ALGORITHM) ? TAKE(key) : NULL;
}

static int to_pem(EVP_PKEY *key, bool private, struct buf *pem)
{
    BIO *sink = BIO_new(BIO_s_secmem());
    bool done = sink && key &&
                (private ? PEM_write_bio_PrivateKey(sink, key, NULL, NULL, 0, NULL, NULL)
                         : PEM_write_bio_PUBKEY(sink, key)) == 1;
    char *bytes = NULL;
    long len = done ? BIO_get_mem_data(sink, &bytes) : 0;
    int r = len > 0 ? buf_add(pem, bytes, (size_t)len) : -1;
    BIO_free(sink);
    return r;
}

int log_key_public(EVP_PKEY *key, struct buf *pem)
{
    return to_pem(key, false, pem);
}

struct digest log_key_id(EVP_PKEY *key)
{
    unsigned char *der = NULL;
    int len = i2d_PUBKEY(key, &der);
    struct digest id = digest_of(der, len > 0 ? (size_t)len : 0);
    OPENSSL_free(der);
    return id;
}

/* If another process got there first, that one's file stays. */
static int place_once(int folder, const char *name, const struct buf *content)
{
    return create_file_durably(folder, name, content->data, content->len) < 0 && errno != EEXIST ? -1 : 0;
}

static int read_own(int folder, struct buf *pem, struct error *error)
{
    if (faccessat(folder, OWN_KEY, F_OK, 0) < 0) {
        AUTO_LOG_KEY EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, ALGORITHM);
        AUTO_BUF struct buf made = BUF(SECRET_MAX);
        if (to_pem(key, true, &made) < 0)
            return fail(error, "cannot make it; check that OpenSSL allows Ed25519");
        if (place_once(folder, OWN_KEY, &made) < 0)
            return fail_errno(error, "cannot store it");
    }
    return read_file_no_links(folder, OWN_KEY, pem) < 0 ? fail_errno(error, "cannot read it") : 0;
}

static int remember(int folder, EVP_PKEY *key, struct error *error)
{
    AUTO_FREE char *name = xasprintf("%s.pub", log_key_id(key).hex);
    AUTO_BUF struct buf pem = BUF(4 * KIB);
    if (faccessat(folder, name, F_OK, 0) < 0 &&
        (to_pem(key, false, &pem) < 0 || place_once(folder, name, &pem) < 0))
        return fail_errno(error, "cannot store its public half");
    return 0;
}

EVP_PKEY *log_key_open(const json_t *settings, struct error *error)
{
    AUTO_CLOSE int folder = state_open(LOG_KEYS_FOLDER, error);
    if (folder < 0)
        return NULL;
    const char *reference = json_text_at(settings, "key");
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    int r = reference ? secret_read(reference, &pem, error) : read_own(folder, &pem, error);
    AUTO_LOG_KEY EVP_PKEY *key = r < 0 ? NULL : from_pem(&pem, true);
    if (r == 0 && !key)
        error_set(
            error,
            "it is not an Ed25519 key in unencrypted PEM; `openssl genpkey -algorithm ed25519` makes one");
    if (key && remember(folder, key, error) == 0)
        return TAKE(key);
    error_set(error, "%s: %s",
              json_text_or(json_object_get(settings, "secrets"), "key",
                           "the log's key, " LOG_KEYS_FOLDER "/" OWN_KEY " in the state folder"),
              error->text);
    return NULL;
}

EVP_PKEY *log_key_read_public(const char *path, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read_all(fd, &pem) < 0) {
        error_set_errno(error, "cannot read the key %s", path);
        return NULL;
    }
    EVP_PKEY *key = from_pem(&pem, false);
    if (!key)
        error_set(error, "%s holds no Ed25519 public key; give it what `stint log key` prints", path);
    return key;
}

EVP_PKEY *log_key_known(const char *id)
{
    struct error ignored;
    AUTO_FREE char *state = state_folder();
    AUTO_FREE char *path = xasprintf("%s/" LOG_KEYS_FOLDER "/%s.pub", state, id);
    return text_made_of(id, TEXT_ALNUM) ? log_key_read_public(path, &ignored) : NULL;
}
