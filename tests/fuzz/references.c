/* Where a policy says that secrets are, and the files that hold them. */
#include "common/network.h"
#include "common/pem.h"
#include "common/policy/template.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "providers/aws_keys.h"
#include "providers/encode.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "dummy0stored0key"

static bool is_reference(char *(*parse)(const char *text, const char *folder), const char *text)
{
    AUTO_FREE char *normal = parse(text, "/policy");
    if (!normal)
        return false;
    AUTO_FREE char *again = parse(normal, "/elsewhere");
    /* A profile's normal form names its file, which a policy may not. */
    REQUIRE(text_equal(normal, again) || (!again && strstr(normal, "profile:")));
    (void)ref_file(ref_innermost(normal));
    json_decref(pkcs11_ref_parts(normal));
    json_decref(kms_ref_parts(normal));
    return true;
}

static void check_command(const char *text)
{
    json_auto_t *words = command_split(text);
    if (json_array_size(words) == 0)
        return;
    AUTO_FREE char *joined = command_join(words);
    json_auto_t *again = command_split(joined);
    REQUIRE(json_equal(words, again));
}

/* A reference, a command, a proxy's URL or a template. They are parsed, and never followed. */
bool fuzz_reference(const struct piece *in, UNUSED size_t count)
{
    check_command(in->text);
    if (template_is_valid(in->text, NULL)) {
        json_auto_t *text = json_bytes(in->text);
        json_decref(
            template_fill(text, &(struct template_facts){"acme/api", "kim", "01"}, &(struct error){""}));
    }
    struct endpoint proxy;
    const char *login = NULL;
    size_t login_len = 0;
    bool accepted = network_parse_proxy(in->text, &proxy, &login, &login_len) == 0;
    REQUIRE(!accepted || login_len < in->len);
    accepted = is_reference(secret_ref_parse, in->text) || accepted;
    accepted = is_reference(signing_ref_parse, in->text) || accepted;
    accepted = is_reference(aws_keys_ref_parse, in->text) || accepted;
    return is_reference(web_identity_ref_parse, in->text) || accepted;
}

static bool read_aws_profile(const struct buf *stored)
{
    AUTO_FREE char *path = scratch_file("credentials", buf_text(stored), stored->len);
    AUTO_FREE char *reference = xasprintf("profile:work:%s", path);
    struct error error;
    json_auto_t *keys = aws_keys_read(reference, &error);
    REQUIRE(keys || !strstr(error.text, SECRET));
    return keys;
}

/* A key in PEM, an AWS credentials file, or base64. No error quotes it. */
bool fuzz_key(const struct piece *in, UNUSED size_t count)
{
    AUTO_BUF struct buf stored = piece_planted(in, SECRET);
    AUTO_BUF struct buf tidy = BUF(SECRET_MAX);
    AUTO_BUF struct buf again = BUF(SECRET_MAX);
    struct error error;
    if (pem_tidy_rsa_key(&stored, &tidy, &error) == 0) {
        REQUIRE(pem_tidy_rsa_key(&tidy, &again, &error) == 0 && same_bytes(&tidy, &again));
        return true;
    }
    REQUIRE(!strstr(error.text, SECRET));
    return base64_decode(in->text, &again) == 0 || read_aws_profile(&stored);
}
