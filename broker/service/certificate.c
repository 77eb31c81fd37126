#include "broker/service/certificate.h"

#include "common/digest.h"
#include "common/policy/who.h"
#include "common/text.h"

#include <openssl/x509v3.h>

#define SERIAL_MAX_LEN 32

struct name_kind {
    int code;
    const char *claim;
};

static const struct name_kind subject_kinds[] = {
    {NID_commonName, "cn"}, {NID_organizationName, "o"}, {NID_organizationalUnitName, "ou"}, {0}};
static const struct name_kind alternative_kinds[] = {
    {GEN_URI, "uri"}, {GEN_DNS, "dns"}, {GEN_EMAIL, "email"}, {0}};

/* By its length: a NUL must not cut a name down to somebody else's. */
static int add_name(json_t *claims, const struct name_kind *kind, int code, const ASN1_STRING *name)
{
    while (kind->claim && kind->code != code)
        kind++;
    if (!kind->claim)
        return 0;
    unsigned char *text = NULL;
    int len = ASN1_STRING_to_UTF8(&text, name);
    bool plain = len >= 0 && !text_has_control((char *)text, (size_t)len);
    json_t *value = plain ? json_stringn((char *)text, (size_t)len) : NULL;
    OPENSSL_free(text);
    return json_array_append_new(json_list_made(claims, kind->claim), value);
}

static int add_names(json_t *claims, const X509 *certificate)
{
    int r = 0;
    const X509_NAME *subject = X509_get_subject_name(certificate);
    for (int i = 0; r == 0 && i < X509_NAME_entry_count(subject); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, i);
        r = add_name(claims, subject_kinds, OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)),
                     X509_NAME_ENTRY_get_data(entry));
    }
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; r == 0 && i < sk_GENERAL_NAME_num(names); i++) {
        int code = 0;
        const ASN1_STRING *name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &code);
        r = add_name(claims, alternative_kinds, code, name);
    }
    GENERAL_NAMES_free(names);
    return r;
}

static json_t *subject_of(const json_t *claims)
{
    static const char *const in_order[] = {"uri", "cn", "dns", "email", NULL};
    STRV_EACH (claim, in_order)
        if (json_object_get(claims, claim))
            return json_array_get(json_object_get(claims, claim), 0);
    return NULL;
}

json_t *certificate_claims(const X509 *certificate)
{
    const ASN1_INTEGER *number = X509_get0_serialNumber(certificate);
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    json_auto_t *claims = json_object();
    if (add_names(claims, certificate) < 0 || !subject_of(claims) ||
        ASN1_STRING_length(number) > SERIAL_MAX_LEN || X509_digest(certificate, EVP_sha256(), sum, &len) != 1)
        return NULL;
    char serial[2 * SERIAL_MAX_LEN + 1];
    struct digest fingerprint;
    text_hex(ASN1_STRING_get0_data(number), (size_t)ASN1_STRING_length(number), serial);
    text_hex(sum, len, fingerprint.hex);
    json_object_update_new(claims,
                           json_pack("{ss sO ss ss}", "iss", WHO_CERTIFICATE, "sub", subject_of(claims),
                                     "serial", serial, "sha256", fingerprint.hex));
    return TAKE(claims);
}
