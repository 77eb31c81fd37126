#include "providers/kms.h"

#include "common/source_ref.h"
#include "providers/aws_api.h"
#include "providers/aws_keys.h"
#include "providers/encode.h"

#include <openssl/sha.h>
#include <openssl/x509.h>

static const struct remedy remedies[] = {
    {"AccessDeniedException", "allow the source kms:Sign and kms:GetPublicKey on the key"},
    {"NotFoundException", "there is no such key; check its ARN"},
    {"DisabledException", "the key is disabled; enable it"},
    {"InvalidKeyUsageException", "use an RSA key whose usage is SIGN_VERIFY"},
    {"ExpiredTokenException", "the source's login has expired; log in again outside the sandbox"},
    {NULL, "check the key's ARN and its source"},
};

static const struct issuer kms = {"KMS", aws_error_code, .passing = aws_passing_codes, .remedies = remedies};

/* Adds the key to `arguments`, and decodes the member `wanted` of the reply. */
static int ask(const struct signing_key *signer, const char *target, json_t *arguments, const char *wanted,
               struct buf *bytes, struct error *error)
{
    json_auto_t *key = kms_ref_parts(signer->reference);
    json_auto_t *keys = aws_keys_read(ref_innermost(signer->reference), error);
    if (!keys)
        return fail(error, "the source for the key in KMS: %s", error->text);
    AUTO_BUF struct buf body = BUF(REQUEST_BODY_MAX);
    json_object_set(arguments, "KeyId", json_object_get(key, "arn"));
    compact_json_add(&body, arguments);

    const char *region = json_text_at(key, "region");
    AUTO_FREE char *url = aws_url("kms", region);
    AUTO_REPLY struct http_reply reply = {0};
    struct aws_call call = {
        .issuer = &kms,
        .url = url,
        .service = "kms",
        .region = region,
        .keys = keys,
        .target = target,
        .body = buf_text(&body),
    };
    if (aws_call(signer->network, &call, &reply, error) < 0)
        return -1;
    return base64_decode(json_text_or(reply.json, wanted, ""), bytes) < 0
               ? issuer_malformed(&kms, "is malformed", error)
               : 0;
}

int kms_sign(const struct signing_key *signer, enum padding padding, const struct buf *message,
             struct buf *signature, struct error *error)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    if (!EVP_Digest(message->data, message->len, hash, NULL, EVP_sha256(), NULL))
        return fail(error, "cannot hash; check that OpenSSL allows SHA-256");
    AUTO_BUF struct buf encoded = BUF(KIB);
    base64_add(&encoded, hash, sizeof(hash));
    json_auto_t *arguments =
        json_pack("{ss ss ss}", "Message", buf_text(&encoded), "MessageType", "DIGEST", "SigningAlgorithm",
                  padding == PADDING_PSS ? "RSASSA_PSS_SHA_256" : "RSASSA_PKCS1_V1_5_SHA_256");
    return ask(signer, "TrentService.Sign", arguments, "Signature", signature, error);
}

EVP_PKEY *kms_public(const struct signing_key *signer, struct error *error)
{
    AUTO_BUF struct buf der = BUF(8 * KIB);
    json_auto_t *arguments = json_object();
    if (ask(signer, "TrentService.GetPublicKey", arguments, "PublicKey", &der, error) < 0)
        return NULL;
    const unsigned char *at = (const unsigned char *)der.data;
    EVP_PKEY *key = d2i_PUBKEY(NULL, &at, (long)der.len);
    if (!key)
        (void)issuer_malformed(&kms, "holds no public key", error);
    return key;
}
