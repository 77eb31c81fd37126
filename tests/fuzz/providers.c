/*
 * Issuers' replies, through each provider's own mint and revoke. The linker puts the functions below in place
 * of http_send and of the waits between tries, so nothing is dialled.
 */
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/policy/sections.h"
#include "providers/http.h"
#include "providers/provider.h"
#include "providers/xml.h"
#include "tests/fuzz/fuzz.h"

#include <openssl/pem.h>

#define SOURCE_SECRET "eyJ.dummy.source-secret"

static const char policy_text[] =
    "version: 1\n"
    "providers:\n"
    "  github: {type: github-app, app_id: 1, key: 'env:FUZZ_KEY'}\n"
    "  gitlab: {type: gitlab, token: 'env:FUZZ_SECRET'}\n"
    "  aws: {type: aws, role_arn: 'arn:aws:iam::123456789012:role/a', region: eu-west-1,\n"
    "        source: 'web-identity:env:FUZZ_SECRET'}\n"
    "  ecr: {type: aws, role_arn: 'arn:aws:iam::123456789012:role/b', region: eu-west-1,\n"
    "        source: 'web-identity:env:FUZZ_SECRET'}\n"
    "  gcp: {type: gcp, service_account: a@acme.iam.gserviceaccount.com, project: acme,\n"
    "        audience: "
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/name,\n"
    "        source: 'web-identity:env:FUZZ_SECRET'}\n"
    "  azure: {type: azure, tenant_id: a, client_id: b, source: 'web-identity:env:FUZZ_SECRET'}\n"
    "  remote: {type: remote, url: 'https://sts.example.com', host: git.example.com, identity: "
    "'env:FUZZ_SECRET'}\n"
    "  remote-aws: {type: remote, url: 'https://sts.example.com', lends: aws, region: eu-west-1,\n"
    "               identity: 'env:FUZZ_SECRET'}\n"
    "grants:\n"
    "  - {provider: github, repos: ['*/*'], permissions: {contents: write}}\n"
    "  - {provider: gitlab, repos: ['*/*'], permissions: {contents: write}}\n"
    "  - {provider: aws, repos: ['*/*']}\n"
    "  - {provider: ecr, repos: ['*/*'], registries: [123456789012.dkr.ecr.eu-west-1.amazonaws.com]}\n"
    "  - {provider: gcp, repos: ['*/*']}\n"
    "  - {provider: azure, repos: ['*/*'], resources: ['https://storage.azure.com']}\n"
    "  - {provider: remote, repos: ['*/*'], permissions: {contents: write}}\n"
    "  - {provider: remote-aws, repos: ['*/*']}\n";

static json_t *policy_in_use, *loans;
static const struct piece *next_reply, *replies_end;
static struct buf sent_secret; /* The last one that a request held. A reply may echo it. */

int __wrap_http_send(const json_t *network, const struct http_request *request, struct http_reply *reply,
                     struct error *error);
bool __wrap_pause_unless_stopped(int64_t ms);
int __wrap_nanosleep(const struct timespec *asked, struct timespec *left);

/* A reply is a line of JSON with its headers and "status", and then its body. */
int __wrap_http_send(UNUSED const json_t *network, const struct http_request *request,
                     struct http_reply *reply, struct error *error)
{
    http_reply_clear(reply);
    if (next_reply == replies_end)
        return fail(error, "no reply");
    if (request->bearer && text_after(request->bearer, "eyJ") &&
        strlen(request->bearer) > strlen(SOURCE_SECRET)) {
        buf_truncate(&sent_secret, 0);
        buf_add_text(&sent_secret, request->bearer);
    }
    AUTO_BUF struct buf text = piece_planted(next_reply++, buf_text(&sent_secret));
    size_t head_len = strcspn(buf_text(&text), "\n");
    reply->headers = json_parse_object(buf_text(&text), head_len);
    int64_t status = json_number_at(reply->headers, "status");
    reply->status = status >= 100 && status <= 999 ? (long)status : 200;
    buf_add(&reply->body, buf_text(&text) + head_len + (head_len < text.len),
            text.len - head_len - (head_len < text.len));
    reply->json = json_parse_object(buf_text(&reply->body), reply->body.len);
    return 0;
}

bool __wrap_pause_unless_stopped(UNUSED int64_t ms)
{
    return next_reply != replies_end;
}

int __wrap_nanosleep(UNUSED const struct timespec *asked, UNUSED struct timespec *left)
{
    return 0;
}

static void export_new_key(void)
{
    EVP_PKEY *key = EVP_RSA_gen(2048);
    BIO *pem = BIO_new(BIO_s_mem());
    char *text = NULL;
    REQUIRE(PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL) && BIO_write(pem, "", 1) == 1);
    REQUIRE(BIO_get_mem_data(pem, &text) > 0 && setenv("FUZZ_KEY", text, 1) == 0);
    BIO_free(pem);
    EVP_PKEY_free(key);
}

static void prepare(void)
{
    export_new_key();
    REQUIRE(setenv("FUZZ_SECRET", SOURCE_SECRET, 1) == 0);
    AUTO_BUF struct buf content = BUF(MIB);
    struct error error;
    buf_add_text(&content, policy_text);
    policy_in_use = policy_parse("/policy.yaml", &content, &type_user_policy, NULL, &error);
    if (!policy_in_use)
        fuzz_violated(__FILE__, __LINE__, error.text);
    json_auto_t *repos =
        json_pack("[sss]", "github.com/acme/api", "gitlab.com/acme/api", "git.example.com/acme/api");
    loans = loans_for(policy_in_use, repos);
}

static bool mint_and_revoke(const json_t *loan, const char *variant)
{
    const char *name = json_text_at(loan, "provider");
    struct provider *provider = provider_new(name, policy_get(policy_in_use, "providers", name), NULL);
    struct mint_request request = {loan, "0123456789abcdef", "user", variant};
    CLEANUP(credential_clear) struct credential credential = {0};
    struct error error = {""};
    bool minted = provider->ops->mint(provider, &request, &credential, &error) == 0;
    if (minted)
        REQUIRE(credential.secret.len > 0 && credential.lifetime_s > 0 &&
                !text_has_control(credential.secret.data, credential.secret.len));
    else
        REQUIRE(error.text[0] && !strstr(error.text, buf_text(&sent_secret)));
    if (credential.secret.len > 0 && provider->ops->revoke &&
        provider->ops->revoke(provider, &credential, &error) < 0)
        REQUIRE(!strstr(error.text, buf_text(&sent_secret)));
    provider_free(provider);
    return minted;
}

/* A provider's name, and then the replies that it gets. */
bool fuzz_provider(const struct piece *in, size_t count)
{
    if (!loans)
        prepare();
    next_reply = in + 1;
    replies_end = in + count;
    buf_clear(&sent_secret);
    sent_secret = BUF(MIB);
    buf_add_text(&sent_secret, SOURCE_SECRET);
    JSON_EACH (loan, loans)
        if (text_equal(json_text_at(loan, "provider"), in->text))
            return mint_and_revoke(loan,
                                   json_string_value(json_array_get(json_object_get(loan, "variants"), 0)));
    return false;
}

bool fuzz_xml(const struct piece *in, UNUSED size_t count)
{
    AUTO_BUF struct buf document = piece_copy(in);
    json_auto_t *leaves = xml_leaves(&document);
    return leaves;
}
