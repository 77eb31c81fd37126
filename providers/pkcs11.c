#include "providers/pkcs11.h"

#include "common/source_ref.h"
#include "common/text.h"
#include "providers/secret.h"

#include <dlfcn.h>
#include <openssl/sha.h>
#include <p11-kit/pkcs11.h>
#include <stdlib.h>
#include <string.h>

#define SLOTS_MAX 64

/* One use of a key. Nothing is kept between uses, so a token may be unplugged and plugged in again. */
struct use {
    CK_FUNCTION_LIST *module;
    CK_SESSION_HANDLE session;
    CK_OBJECT_HANDLE key;
    char *attempt; /* The token and its PIN's source, as `refused` lists them. */
    struct buf pin;
};

/* A module has one state for the whole process. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/*
 * The PINs that were wrong, each by its token and its source, whichever key they were for. A sandbox that
 * kept asking would otherwise lock the token for good.
 */
static json_t *refused;

static int load_module(struct use *use, const char *path, struct error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *address = library ? dlsym(library, "C_GetFunctionList") : NULL;
    CK_C_GetFunctionList get_functions = NULL;
    memcpy(&get_functions, &address, sizeof(address));
    CK_FUNCTION_LIST *module = NULL;
    if (!get_functions || get_functions(&module) != CKR_OK)
        return fail(error, "cannot load %s as a PKCS#11 module; correct module-path", path);
    CK_RV result = module->C_Initialize(&(CK_C_INITIALIZE_ARGS){.flags = CKF_OS_LOCKING_OK});
    if (result != CKR_OK)
        return fail(error, "the PKCS#11 module did not start (error %#lx); check its own settings", result);
    use->module = module;
    return 0;
}

static bool has_label(const CK_TOKEN_INFO *token, const char *label)
{
    size_t len = sizeof(token->label);
    while (len > 0 && token->label[len - 1] == ' ')
        len--;
    return len == strlen(label) && memcmp(token->label, label, len) == 0;
}

static int open_session(struct use *use, const char *label, struct error *error)
{
    CK_SLOT_ID slots[SLOTS_MAX];
    CK_ULONG count = SLOTS_MAX;
    if (use->module->C_GetSlotList(CK_TRUE, slots, &count) != CKR_OK)
        count = 0;
    for (CK_ULONG i = 0; i < count; i++) {
        CK_TOKEN_INFO token;
        if (use->module->C_GetTokenInfo(slots[i], &token) == CKR_OK && has_label(&token, label) &&
            use->module->C_OpenSession(slots[i], CKF_SERIAL_SESSION, NULL, NULL, &use->session) == CKR_OK)
            return 0;
    }
    return fail(error, "no PKCS#11 token has that label; plug it in, or correct token=");
}

static int refuse_pin(const char *when, struct error *error)
{
    return fail(error,
                "the PKCS#11 token refused the PIN%s, and this run will not try it again; correct pin-source",
                when);
}

static int read_pin(struct use *use, const char *label, const char *source, struct error *error)
{
    use->attempt = xasprintf("%s\n%s", label, source);
    use->pin = BUF(SECRET_MAX);
    if (json_list_has(refused, use->attempt))
        return refuse_pin(" before", error);
    return secret_read(source, &use->pin, error) < 0 ? fail(error, "the token's pin-source: %s", error->text)
                                                     : 0;
}

static int log_in(const struct use *use, CK_USER_TYPE as, struct error *error)
{
    CK_RV result = use->module->C_Login(use->session, as, (CK_UTF8CHAR *)use->pin.data,
                                        strcspn(buf_text(&use->pin), "\r\n"));
    if (result == CKR_OK || result == CKR_USER_ALREADY_LOGGED_IN)
        return 0;
    if (!refused)
        refused = json_array();
    json_list_add(refused, use->attempt);
    return refuse_pin("", error);
}

static int find_key(struct use *use, const char *label, struct error *error)
{
    CK_OBJECT_CLASS class = CKO_PRIVATE_KEY;
    CK_KEY_TYPE type = CKK_RSA;
    CK_ATTRIBUTE wanted[] = {{CKA_CLASS, &class, sizeof(class)},
                             {CKA_KEY_TYPE, &type, sizeof(type)},
                             {CKA_LABEL, (char *)label, strlen(label)}};
    CK_OBJECT_HANDLE found[2] = {0};
    CK_ULONG count = 0;
    if (use->module->C_FindObjectsInit(use->session, wanted, ARRAY_SIZE(wanted)) != CKR_OK ||
        use->module->C_FindObjects(use->session, found, ARRAY_SIZE(found), &count) != CKR_OK ||
        use->module->C_FindObjectsFinal(use->session) != CKR_OK || count != 1)
        return fail(error, "the PKCS#11 token has no RSA key with that label, or several; correct object=");
    use->key = found[0];
    return 0;
}

/* Needs use_end even after a failure. */
static int use_begin(struct use *use, const char *reference, struct error *error)
{
    pthread_mutex_lock(&lock);
    json_auto_t *parts = pkcs11_ref_parts(reference);
    const char *label = json_text_at(parts, "token");
    if (load_module(use, json_text_at(parts, "module"), error) < 0 || open_session(use, label, error) < 0 ||
        read_pin(use, label, ref_innermost(reference), error) < 0 || log_in(use, CKU_USER, error) < 0)
        return -1;
    return find_key(use, json_text_at(parts, "object"), error);
}

static void use_end(struct use *use)
{
    if (use->module)
        (void)use->module->C_Finalize(NULL);
    pthread_mutex_unlock(&lock);
    free(use->attempt);
    buf_clear(&use->pin);
}

/* As a smart card's signature key does. Some modules do not know the attribute. */
static bool wants_pin_each_time(const struct use *use)
{
    CK_BBOOL always = CK_FALSE;
    CK_ATTRIBUTE attribute = {CKA_ALWAYS_AUTHENTICATE, &always, sizeof(always)};
    return use->module->C_GetAttributeValue(use->session, use->key, &attribute, 1) == CKR_OK && always;
}

int pkcs11_sign(const char *reference, enum padding padding, const struct buf *message, struct buf *signature,
                struct error *error)
{
    CLEANUP(use_end) struct use use = {0};
    if (use_begin(&use, reference, error) < 0)
        return -1;
    CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA256, CKG_MGF1_SHA256, SHA256_DIGEST_LENGTH};
    CK_MECHANISM mechanism = padding == PADDING_PSS
                                 ? (CK_MECHANISM){CKM_SHA256_RSA_PKCS_PSS, &pss, sizeof(pss)}
                                 : (CK_MECHANISM){CKM_SHA256_RSA_PKCS, NULL, 0};
    CK_BYTE bytes[RSA_BITS_MOST / 8];
    CK_ULONG len = sizeof(bytes);
    bool again = wants_pin_each_time(&use);
    CK_RV result = use.module->C_SignInit(use.session, &mechanism, use.key);
    if (result == CKR_OK && again && log_in(&use, CKU_CONTEXT_SPECIFIC, error) < 0)
        return -1;
    if (result == CKR_OK)
        result = use.module->C_Sign(use.session, (CK_BYTE *)message->data, message->len, bytes, &len);
    if (result != CKR_OK || len > sizeof(bytes) || buf_add(signature, bytes, len) < 0)
        return fail(error, "the PKCS#11 token did not sign (error %#lx); check that the key may sign",
                    result);
    return 0;
}

static int add_attribute(const struct use *use, CK_ATTRIBUTE_TYPE type, struct buf *out)
{
    CK_BYTE bytes[RSA_BITS_MOST / 8];
    CK_ATTRIBUTE attribute = {type, bytes, sizeof(bytes)};
    if (use->module->C_GetAttributeValue(use->session, use->key, &attribute, 1) != CKR_OK ||
        attribute.ulValueLen > sizeof(bytes))
        return -1;
    size_t zeros = 0;
    while (zeros < attribute.ulValueLen && bytes[zeros] == 0)
        zeros++;
    return buf_add(out, bytes + zeros, attribute.ulValueLen - zeros);
}

int pkcs11_public(const char *reference, struct buf *modulus, struct buf *exponent, struct error *error)
{
    CLEANUP(use_end) struct use use = {0};
    if (use_begin(&use, reference, error) < 0)
        return -1;
    if (add_attribute(&use, CKA_MODULUS, modulus) < 0 ||
        add_attribute(&use, CKA_PUBLIC_EXPONENT, exponent) < 0)
        return fail(error, "the PKCS#11 token does not give the key's public half; import the key with it");
    return 0;
}
