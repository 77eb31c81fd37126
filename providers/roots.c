#include "providers/roots.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define ASN1_FAULT 0x80 /* In the result of ASN1_get_object. */
/* In a certificate, after the optional version: serial number, algorithm, issuer and validity. */
#define FIELDS_BEFORE_SUBJECT 4

struct root {
    struct root *next;
    X509_NAME *subject;
    unsigned char *der;
    long len;
};

static X509_LOOKUP_METHOD *method;

static X509_NAME *subject_of(const unsigned char *at, long total)
{
    const unsigned char *end = at + total;
    long len = 0;
    int tag = 0, class = 0;
    for (int depth = 0; depth < 2; depth++)
        if (ASN1_get_object(&at, &len, &tag, &class, end - at) & ASN1_FAULT)
            return NULL;
    for (int skipped = 0; skipped < FIELDS_BEFORE_SUBJECT; at += len) {
        if (ASN1_get_object(&at, &len, &tag, &class, end - at) & ASN1_FAULT)
            return NULL;
        skipped += class == V_ASN1_UNIVERSAL;
    }
    return d2i_X509_NAME(NULL, &at, end - at);
}

static void free_root(struct root *root)
{
    X509_NAME_free(root->subject);
    OPENSSL_free(root->der);
    free(root);
}

static void free_roots(X509_LOOKUP *lookup)
{
    for (struct root *root = X509_LOOKUP_get_method_data(lookup), *next = NULL; root; root = next) {
        next = root->next;
        free_root(root);
    }
}

/* Every root of that name goes into the store, where OpenSSL looks for the one whose key fits. */
static int find_by_subject(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
                           X509_OBJECT *found)
{
    X509_STORE *store = X509_LOOKUP_get_store(lookup);
    if (type != X509_LU_X509)
        return 0;
    for (const struct root *root = X509_LOOKUP_get_method_data(lookup); root; root = root->next) {
        const unsigned char *der = root->der;
        X509 *certificate = X509_NAME_cmp(root->subject, name) == 0 ? d2i_X509(NULL, &der, root->len) : NULL;
        if (certificate)
            (void)X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    if (!X509_STORE_lock(store))
        return 0;
    X509_OBJECT *kept = X509_OBJECT_retrieve_by_subject(X509_STORE_get0_objects(store), type, name);
    X509 *certificate = kept ? X509_OBJECT_get0_X509(kept) : NULL;
    (void)X509_STORE_unlock(store);
    if (!certificate || !X509_OBJECT_set1_X509(found, certificate))
        return 0;
    X509_free(certificate); /* A lookup only lends its result: the caller takes a reference of its own. */
    return 1;
}

static void make_method(void)
{
    method = X509_LOOKUP_meth_new("roots");
    if (!method || !X509_LOOKUP_meth_set_get_by_subject(method, find_by_subject) ||
        !X509_LOOKUP_meth_set_free(method, free_roots))
        abort(); /* Out of memory. */
}

static struct root *read_root(const char *text, size_t len)
{
    struct root *root = xcalloc(1, sizeof(*root));
    BIO *bio = BIO_new_mem_buf(text, (int)len);
    if (bio && PEM_bytes_read_bio(&root->der, &root->len, NULL, PEM_STRING_X509, bio, NULL, (char[]){""}))
        root->subject = subject_of(root->der, root->len);
    BIO_free(bio);
    if (!root->subject)
        free_root(TAKE(root));
    return root;
}

void roots_add(X509_STORE *store, const struct buf *pem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, make_method);
    X509_LOOKUP *lookup = X509_STORE_add_lookup(store, method);
    if (!lookup)
        abort(); /* Out of memory. */
    for (const char *text = buf_text(pem), *at = text; (at = strstr(at, BEGIN)); at++) {
        struct root *root = read_root(at, pem->len - (size_t)(at - text));
        if (!root)
            continue;
        root->next = X509_LOOKUP_get_method_data(lookup);
        (void)X509_LOOKUP_set_method_data(lookup, root);
    }
    ERR_clear_error();
}
