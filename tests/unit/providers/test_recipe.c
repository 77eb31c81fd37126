/* This program has example.c and its row, and no other word of that type. */
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/policy/sections.h"
#include "providers/http.h"
#include "providers/provider.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define EXAMPLE                                                                                              \
    "providers: {a: {type: example, token_url: 'https://id.test/token', client: ci, secret: 'env:DUMMY'}}\n"
#define GRANT "provider: a, repos: ['*/*'], token_file: TOKEN_FILE"

int __wrap_http_send(const json_t *network, const struct http_request *request, struct http_reply *reply,
                     struct error *error);

int __wrap_http_send(UNUSED const json_t *network, const struct http_request *request,
                     struct http_reply *reply, UNUSED struct error *error)
{
    ck_assert_str_eq(request->body,
                     "grant_type=client_credentials&client_id=ci&client_secret=dummy&scope=read");
    reply->status = 200;
    reply->json = json_pack("{ss si}", "access_token", "dummy-token", "expires_in", 600);
    return 0;
}

static json_t *parse(const char *sections)
{
    AUTO_BUF struct buf text = BUF(4 * KIB);
    struct error error = {""};
    buf_printf(&text, "version: 1\n%s", sections);
    json_t *policy = policy_parse("/policy.yaml", &text, &type_user_policy, NULL, &error);
    ck_assert_msg(policy, "%s", error.text);
    return policy;
}

START_TEST(a_new_type_is_read_and_mints)
{
    ck_assert_int_eq(setenv("DUMMY", "dummy", 1), 0);
    json_auto_t *policy = parse(EXAMPLE "grants: [{" GRANT ", scope: read}]");
    json_auto_t *loans = loans_for(policy, NULL);
    const json_t *settings = policy_get(policy, "providers", "a");
    ck_assert_str_eq(provider_clients(settings), CLIENTS_ANY);

    struct provider *provider = provider_new("a", settings, NULL);
    struct mint_request request = {.loan = json_array_get(loans, 0)};
    CLEANUP(credential_clear) struct credential credential = {0};
    struct error error = {""};
    ck_assert_msg(provider->ops->mint(provider, &request, &credential, &error) == 0, "%s", error.text);
    ck_assert_str_eq(credential.secret.data, "dummy-token");
    provider_free(provider);
}
END_TEST

START_TEST(a_new_type_is_served_and_borrowed)
{
    json_auto_t *lender =
        parse(EXAMPLE "grants: [{" GRANT ", scope: read, who: {issuer: 'https://ci.test', subject: job}}]");
    json_auto_t *borrower = parse("providers: {a: {type: remote, url: 'https://sts.test', lends: example, "
                                  "client: ci}}\ngrants: [{" GRANT "}]");
    const json_t *settings = policy_get(borrower, "providers", "a");
    ck_assert_str_eq(provider_clients(settings), CLIENTS_ANY);
    ck_assert_str_eq(json_text_at(settings, "client"), "ci");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_new_type_is_read_and_mints);
    tcase_add_test(tests, a_new_type_is_served_and_borrowed);
}
