#include "common/secret_shape.h"
#include "scrubber/settings/clean.h"
#include "tests/unit/unit.h"

#define TOKEN "ghp_0123456789abcdefghijABCDEFGHIJ012345"

static const struct {
    const char *text;
    bool secret;
} shapes[] = {
    {TOKEN, true},
    {"x=ghs_12345_eyJhbGciOi.eyJpYXQiOjE3.c2ln-bmF0_dXJl", true},
    {"https://me:pw@host/", true},
    {"https://0123abcd@host/", true},
    {"-----BEGIN RSA PRIVATE KEY-----\\nMII", true},
    {"AKIAIOSFODNN7EXAMPLE", true},
    {"https://host/blob?sig=abcdefghij0123456789%3D", true},
    {"ssh://git@host/a/b", false},
    {"https://host/@scope/name", false},
    {"npm_config_cache_folder_with_a_very_long_name_indeed", false},
    {"/opt/task-runner-with-a-very-long-name-0123456789/bin", false},
    {"/nix/store/0c0ffee0123456789abcdfghijklmnpq-bash-5.2/bin", false},
};

START_TEST(secrets_are_known_by_shape)
{
    ck_assert_int_eq(text_holds_secret(shapes[_i].text), shapes[_i].secret);
}
END_TEST

static const char *const files[][2] = {
    {"registry=https://r.test/\n//r.test/:_authToken=abc\nalways-auth=true\n",
     "registry=https://r.test/\nalways-auth=true\n"},
    {"//r.test/:_authToken=${NPM_TOKEN}\n", "//r.test/:_authToken=${NPM_TOKEN}\n"},
    {"# old\n#_password=abc\n\na=b", "# old\n\na=b\n"},
    {"[global]\nextra-index-url =\n  https://u:p@a.test/\n  https://b.test/\n",
     "[global]\nextra-index-url =\n  https://a.test/\n  https://b.test/\n"},
    {"npmScopes:\n  acme:\n    npmAuthToken: abc\n    npmRegistryServer: x\n",
     "npmScopes:\n  acme:\n    npmRegistryServer: x\n"},
    {"note=" TOKEN "\nsigning.password=a\\\nb\nc=d\n", "c=d\n"},
    {"\"_authToken\" \"abc\"\nregistry \"x\"\n", "registry \"x\"\n"},
};

START_TEST(logins_are_dropped_and_settings_stay)
{
    AUTO_FREE char *cleaned = clean_ini(files[_i][0]);
    ck_assert_str_eq(cleaned, files[_i][1]);
}
END_TEST

START_TEST(only_listed_keys_are_kept)
{
    AUTO_FREE char *cleaned = clean_lines_keeping(
        "[env]\nA = \"\"\"\n[build]\njobs = 1\n\"\"\"\n[build] # abc\nflags = [\n\"-C\", # abc\n]\n"
        "[registries.\"x\"]\n  index = \"https://u:p@i.test\"\n  unlisted = \"abc\"\n",
        (const char *const[]){"build.*", "registries.*.index", NULL});
    ck_assert_str_eq(cleaned,
                     "[build]\nflags = [\n\"-C\", \n]\n[registries.\"x\"]\n  index = \"https://i.test\"\n");
}
END_TEST

START_TEST(json_loses_its_secrets)
{
    json_auto_t *given = settings_parse_json(
        "{/* a */ \"url\": \"https://u:p@h/\", // b\n \"apiKey\": \"abc\", \"maxTokens\": 5,"
        "\"env\": {\"ODD\": \"abc\", \"TZ\": \"UTC\", \"T\": \"${T}\"}, \"args\": [\"--token\", \"abc\", "
        "\"--key=abc\", \"-v\",],}");
    json_auto_t *expected = settings_parse_json(
        "{\"url\": \"https://h/\", \"maxTokens\": 5, \"env\": {\"TZ\": \"UTC\", \"T\": \"${T}\"},"
        "\"args\": [\"--token\", \"-v\"]}");
    json_auto_t *cleaned = clean_json(given);
    ck_assert(json_equal(cleaned, expected));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, secrets_are_known_by_shape, shapes);
    add_table_test(tests, logins_are_dropped_and_settings_stay, files);
    tcase_add_test(tests, only_listed_keys_are_kept);
    tcase_add_test(tests, json_loses_its_secrets);
}
