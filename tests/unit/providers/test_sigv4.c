/*
 * The inputs and signatures are those of AWS's published test suite (github.com/awslabs/aws-c-auth,
 * tests/aws-signing-test-suite/v4; copyright Amazon.com, Inc. or its affiliates; Apache-2.0). The keys are
 * its examples.
 */
#include "common/digest.h"
#include "common/text.h"
#include "providers/sigv4.h"
#include "tests/unit/unit.h"

#define WHEN 1440938160 /* 2015-08-30T12:36:00Z */
#define SCOPE "AKIDEXAMPLE/20150830/us-east-1/service/aws4_request"
#define FORM "application/x-www-form-urlencoded"
#define FORM_NAMES "content-length;content-type;host;x-amz-content-sha256;x-amz-date"

static const char token[] =
    "AQoDYXdzEPT//////////"
    "wEXAMPLEtc764bNrC9SAPBSM22wDOk4x4HIZ8j4FZTwdQWLWsKWHGBuFqwAeMicRXmxfpSPfIeoIYRqTflfKD8YUuwthAx7mSEI/"
    "qkPpKPi/"
    "kMcGdQrmGdeehM4IC1NtBmUpp2wUE8phUZampKsburEDy0KPkyQDYwT7WZ0wq5VSXDvp75YU9HFvlRd8Tx6q6fE8YQcHNVXAkiY9q6d+"
    "xo0rKwT38xVqr7ZD0u0iPPkUL64lIZbqBAz+scqKmlzm8FDrypNC9Yjc8fPOLn9FX9KSYvKTr4rvx3iSIlTJabIQwj2ICCR/oLxBA==";

static const struct {
    const char *token, *type, *names, *in_header, *in_query;
} cases[] = {
    /* post-vanilla; post-sts-header-after has the same signatures, since it adds its token unsigned. */
    {NULL, NULL, "host;x-amz-date", "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b",
     "2ce6e6d2e0cf2f9d1b55fafec88cd20574c31dc2e7631979f71ba2310083e95b"},
    /* post-sts-header-before */
    {token, NULL, "host;x-amz-date;x-amz-security-token",
     "85d96828115b5dc0cfc3bd16ad9e210dd772bbebba041836c64533a82be05ead",
     "46c2e3c63c1dbe7d39f8ada16fe7f001c1f56c5791441565323677f96308871c"},
    /* post-x-www-form-urlencoded */
    {NULL, FORM, FORM_NAMES, "d3875051da38690788ef43de4db0d8f280229d82040bfac253562e56c3f20e0b",
     "89a40deed0f26f9461242825a082d2222717248abc7ab41f552ad84a94ad46e9"},
    /* post-x-www-form-urlencoded-parameters */
    {NULL, FORM "; charset=utf-8", FORM_NAMES,
     "328d1b9eaadca9f5818ef05e8392801e091653bafec24fcab71e7344e7f51422",
     "0dbeb9b026c7b6675f266b8427efec9b4fa8b1f6ef1477d717aea231106eab4d"},
};

static struct sigv4_request request_of(int i, json_t *keys, json_t *headers)
{
    json_object_update_new(keys, json_pack("{ss ss ss*}", "AccessKeyId", "AKIDEXAMPLE", "SecretAccessKey",
                                           "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", "SessionToken",
                                           cases[i].token));
    json_object_update_new(headers, json_pack("{ss ss* ss*}", "host", "example.amazonaws.com", "content-type",
                                              cases[i].type, "content-length", cases[i].type ? "13" : NULL));
    return (struct sigv4_request){
        keys, "us-east-1", "service", WHEN, "POST", headers, cases[i].type ? "Param1=value1" : ""};
}

START_TEST(signs_headers_as_published)
{
    json_auto_t *keys = json_object();
    json_auto_t *headers = json_object();
    struct sigv4_request request = request_of(_i, keys, headers);
    if (cases[_i].type)
        json_object_set_new(headers, "x-amz-content-sha256",
                            json_string(digest_of(request.body, strlen(request.body)).hex));
    ck_assert_int_eq(sigv4_sign(&request), 0);
    AUTO_FREE char *expected =
        xasprintf("AWS4-HMAC-SHA256 Credential=" SCOPE ", SignedHeaders=%s, Signature=%s", cases[_i].names,
                  cases[_i].in_header);
    ck_assert_pstr_eq(json_text_at(headers, "authorization"), expected);
    ck_assert_pstr_eq(json_text_at(headers, "x-amz-date"), "20150830T123600Z");
    ck_assert_pstr_eq(json_text_at(headers, "x-amz-security-token"), cases[_i].token);
}
END_TEST

START_TEST(signs_urls_as_published)
{
    json_auto_t *keys = json_object();
    json_auto_t *headers = json_object();
    struct sigv4_request request = request_of(_i, keys, headers);
    AUTO_BUF struct buf query = BUF(4 * KIB);
    ck_assert_int_eq(sigv4_presign(&request, 3600, &query), 0);
    ck_assert_str_eq(strrchr(query.data, '=') + 1, cases[_i].in_query);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, signs_headers_as_published, cases);
    add_table_test(tests, signs_urls_as_published, cases);
}
