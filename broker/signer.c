#include "broker/signer.h"

#include "common/authority.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAF_LIFE_S (30 * AUTHORITY_DAY_S)
#define SERIAL_BITS 127

struct identity {
    EVP_PKEY *key;
    X509 *certificate;
};

struct extension {
    int nid; /* 0 ends a list. */
    const char *value;
};

static void identity_clear(struct identity *identity)
{
    EVP_PKEY_free(identity->key);
    X509_free(identity->certificate);
}

#define AUTO_IDENTITY CLEANUP(identity_clear)

static void bio_free(BIO **bio)
{
    BIO_free(*bio);
}

static bool set_serial(X509 *certificate)
{
    BIGNUM *number = BN_new();
    bool done = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));
    BN_free(number);
    return done;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; extensions->nid; extensions++) {
        X509_EXTENSION *made = X509V3_EXT_conf_nid(NULL, &context, extensions->nid, extensions->value);
        bool added = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    return true;
}

/* `issuer` may be `subject` itself. */
static bool certify(struct identity *subject, const struct identity *issuer, const char *name, long life_s,
                    const struct extension *extensions)
{
    subject->key = EVP_EC_gen("P-256");
    X509 *certificate = subject->certificate = X509_new();
    return subject->key && certificate && X509_set_version(certificate, X509_VERSION_3) &&
           set_serial(certificate) && X509_set_pubkey(certificate, subject->key) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                      (const unsigned char *)name, -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -2 * AUTHORITY_DAY_S) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), life_s) &&
           add_extensions(certificate, issuer->certificate, extensions) &&
           X509_sign(certificate, issuer->key, EVP_sha256()) > 0;
}

static json_t *take_text(BIO *bio)
{
    char *bytes = NULL;
    long len = BIO_get_mem_data(bio, &bytes);
    json_t *text = json_stringn(bytes, (size_t)len);
    (void)BIO_reset(bio);
    return text;
}

static json_t *to_pem(const struct identity *identity)
{
    CLEANUP(bio_free) BIO *bio = BIO_new(BIO_s_secmem());
    if (!bio || !PEM_write_bio_PrivateKey(bio, identity->key, NULL, NULL, 0, NULL, NULL))
        return NULL;
    json_auto_t *key = take_text(bio);
    return PEM_write_bio_X509(bio, identity->certificate)
               ? json_pack("{sO so}", "key", key, "certificate", take_text(bio))
               : NULL;
}

static int load_authority(const char *id, struct identity *authority, struct error *error)
{
    AUTO_CLOSE int folder = state_open(AUTHORITY_FOLDER, error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *name = xasprintf("%s.pem", id);
    AUTO_BUF struct buf pem = BUF(64 * KIB);
    (void)read_file_no_links(folder, name, &pem);
    CLEANUP(bio_free) BIO *bio = BIO_new_mem_buf(buf_text(&pem), (int)pem.len);
    authority->key = PEM_read_bio_PrivateKey(bio, NULL, NULL, (char[]){""});
    authority->certificate = PEM_read_bio_X509(bio, NULL, NULL, NULL);
    if (!authority->key || !authority->certificate)
        return fail(error,
                    "the key of the sandboxes' CA is gone or damaged; remove the folder " AUTHORITY_FOLDER
                    " from stint's state folder, and start a new run");
    return 0;
}

json_t *signer_issue(const char *authority, const struct endpoint *host, struct error *error)
{
    AUTO_IDENTITY struct identity issuer = {0};
    AUTO_IDENTITY struct identity leaf = {0};
    if (load_authority(authority, &issuer, error) < 0)
        return NULL;
    AUTO_FREE char *name = xasprintf("%s:%s", host->is_address ? "IP" : "DNS", host->host);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_alt_name, name},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {0},
    };
    json_t *pem = certify(&leaf, &issuer, "stint gateway", LEAF_LIFE_S, extensions) ? to_pem(&leaf) : NULL;
    if (!pem)
        error_set(error, "OpenSSL cannot sign a certificate with P-256; check its configuration");
    return pem;
}

static void remove_expired(int folder)
{
    AUTO_LISTING DIR *listing = open_listing(folder, ".");
    for (const struct dirent *entry = NULL; listing && (entry = next_entry(listing));) {
        struct stat st;
        if (text_ends_with(entry->d_name, ".pem") &&
            fstatat(folder, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
            st.st_mtime < time(NULL) - AUTHORITY_LIFE_S)
            (void)unlinkat(folder, entry->d_name, 0);
    }
}

static int make_authority(int folder, struct error *error)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    char id[17];
    if (random_hex(id, sizeof(id)) < 0)
        return fail_errno(error, "cannot name the sandboxes' CA");
    AUTO_FREE char *subject = xasprintf("stint sandbox CA %s", id);
    AUTO_IDENTITY struct identity made = {0};
    json_auto_t *pem = certify(&made, &made, subject, AUTHORITY_LIFE_S, extensions) ? to_pem(&made) : NULL;
    if (!pem)
        return fail(error, "OpenSSL cannot make a CA with P-256; check its configuration");

    AUTO_FREE char *name = xasprintf("%s.pem", id);
    AUTO_BUF struct buf both = BUF(64 * KIB);
    buf_printf(&both, "%s%s", json_text_at(pem, "key"), json_text_at(pem, "certificate"));
    json_auto_t *record = json_pack("{ss sI sO}", "id", id, "made", (json_int_t)time(NULL), "certificate",
                                    json_object_get(pem, "certificate"));
    /* The key first: whoever reads the record finds it there. */
    if (replace_file_durably(folder, name, both.data, both.len) < 0 ||
        json_write_file(folder, AUTHORITY_CURRENT, record) < 0)
        return fail_errno(error, "cannot write the sandboxes' CA in the state folder");
    return 0;
}

static int renew_if_due(struct error *error)
{
    AUTO_CLOSE int folder = state_lock(AUTHORITY_FOLDER, error);
    if (folder < 0)
        return -1;
    json_auto_t *current = authority_current(folder);
    if (current)
        return 0;
    remove_expired(folder);
    return make_authority(folder, error);
}

int command_authority(UNUSED char **argv)
{
    struct error error;
    if (renew_if_due(&error) == 0)
        return EXIT_SUCCESS;
    say("%s", error.text);
    return EXIT_FAILURE;
}
