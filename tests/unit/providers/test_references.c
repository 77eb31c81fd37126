#include "common/source_ref.h"
#include "tests/unit/unit.h"

#define TOKEN "pkcs11:token=My%20Token;object=app?module-path=/lib/m.so&pin-source="
#define KMS "aws-kms:arn:aws:kms:eu-west-1:123456789012:key/1-2"

static const struct {
    const char *text, *normal, *innermost;
} keys[] = {
    {TOKEN "file:pin", TOKEN "file:/base/pin", "file:/base/pin"},
    {TOKEN "command:echo a&pin-source=b", TOKEN "command:echo a&pin-source=b", "command:echo a&pin-source=b"},
    {KMS, KMS "?source=env", "env"},
    {KMS "?source=command:get keys", KMS "?source=command:get keys", "command:get keys"},
    {.text = TOKEN "1234"},
    {.text = TOKEN KMS},
    {.text = "pkcs11:token=t;object=o?module-path=/m.so&pin-value=1234"},
    {.text = "pkcs11:token=t;object=o?module-path=m.so&pin-source=env:PIN"},
    {.text = "pkcs11:token=t?module-path=/m.so&pin-source=env:PIN"},
    {.text = "pkcs11:token=t;object=o;serial=1?module-path=/m.so&pin-source=env:PIN"},
    {.text = "pkcs11:token=t%00;object=o%?module-path=/m.so&pin-source=env:PIN"},
    {.text = "aws-kms:alias/app"},
    {.text = "aws-kms:arn:aws:kms:other.example/:1:key/1"},
    {.text = KMS "?source=web-identity:oidc:self"},
    {.text = KMS "?region=x"},
};

START_TEST(reads_signing_keys)
{
    AUTO_FREE char *normal = signing_ref_parse(keys[_i].text, "/base");
    ck_assert_pstr_eq(normal, keys[_i].normal);
    if (normal)
        ck_assert_str_eq(ref_innermost(normal), keys[_i].innermost);
}
END_TEST

START_TEST(splits_them)
{
    json_auto_t *token = pkcs11_ref_parts(TOKEN "env:PIN");
    json_auto_t *kms = kms_ref_parts(KMS "?source=env");
    ck_assert_pstr_eq(json_text_at(token, "token"), "My Token");
    ck_assert_pstr_eq(json_text_at(token, "module"), "/lib/m.so");
    ck_assert_pstr_eq(json_text_at(kms, "region"), "eu-west-1");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, reads_signing_keys, keys);
    tcase_add_test(tests, splits_them);
}
