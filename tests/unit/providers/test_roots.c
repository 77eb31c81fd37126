#include "providers/roots.h"
#include "tests/unit/unit.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

/* A certificate of version 1 if `issuer` is NULL, so that both layouts are read. */
static X509 *certify(const char *name, EVP_PKEY *key, const X509 *issuer, EVP_PKEY *signer)
{
    X509 *made = X509_new();
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC, (const unsigned char *)name,
                               -1, -1, 0);
    X509_set_version(made, issuer ? X509_VERSION_3 : X509_VERSION_1);
    X509_set_issuer_name(made, X509_get_subject_name(issuer ? issuer : made));
    X509_gmtime_adj(X509_getm_notBefore(made), -60);
    X509_gmtime_adj(X509_getm_notAfter(made), 3600);
    X509_set_pubkey(made, key);
    ck_assert_int_gt(X509_sign(made, signer, EVP_sha256()), 0);
    return made;
}

static bool is_trusted(X509 *leaf, X509 *root, const char *before)
{
    BIO *bio = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(bio, root);
    char *text = NULL;
    long len = BIO_get_mem_data(bio, &text);
    AUTO_BUF struct buf pem = BUF(MIB);
    buf_add_text(&pem, before);
    buf_add(&pem, text, (size_t)len);
    BIO_free(bio);

    X509_STORE *store = X509_STORE_new();
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    roots_add(store, &pem);
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    bool trusted = X509_STORE_CTX_init(context, store, leaf, NULL) && X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return trusted;
}

static const char *const neighbours[] = {
    "",
    "# A comment\n",
    "-----BEGIN CERTIFICATE-----\nnot base64\n-----END CERTIFICATE-----\n",
    "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
    "-----BEGIN CERTIFICATE-----\nMAYwBAIBAQA=\n-----END CERTIFICATE-----\n",
};

START_TEST(a_root_counts_by_its_key_not_by_its_name)
{
    EVP_PKEY *key = EVP_EC_gen("P-256"), *other_key = EVP_EC_gen("P-256");
    X509 *root = certify("Root", key, NULL, key), *namesake = certify("Root", other_key, NULL, other_key);
    X509 *leaf = certify("leaf.test", other_key, root, key);
    ck_assert(is_trusted(leaf, root, neighbours[_i]));
    ck_assert(is_trusted(leaf, leaf, neighbours[_i]));
    ck_assert(!is_trusted(leaf, namesake, neighbours[_i]));
    X509_free(leaf);
    X509_free(namesake);
    X509_free(root);
    EVP_PKEY_free(other_key);
    EVP_PKEY_free(key);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_root_counts_by_its_key_not_by_its_name, neighbours);
}
