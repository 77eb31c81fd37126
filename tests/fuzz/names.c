/* Names and paths that have one normal form: normalising twice changes nothing. */
#include "broker/forge/rest_rules.h"
#include "broker/forge/url.h"
#include "common/address.h"
#include "common/clock.h"
#include "common/repo.h"
#include "common/secret_shape.h"
#include "tests/fuzz/fuzz.h"

bool fuzz_url(const struct piece *in, UNUSED size_t count)
{
    CLEANUP(url_clear) struct url url = {0};
    CLEANUP(url_clear) struct url again = {0};
    struct error error;
    if (url_parse(in->text, &url, &error) < 0)
        return false;
    REQUIRE(url.path[0] == '/' && !strstr(url.path, "//") && !strstr(url.path, "/../") &&
            !text_ends_with(url.path, "/..") && !strchr(url.path, '\\'));
    AUTO_FREE char *normal = xasprintf("%s%s", url.path, url.query);
    REQUIRE(url_parse(normal, &again, &error) == 0);
    REQUIRE(text_equal(url.path, again.path) && text_equal(url.query, again.query));

    (void)url_query_has(&url, (const char *const[]){"access_token", NULL});
    const char *rest = url_path_after(url.path, "/repos/acme/api");
    REQUIRE(!rest || (rest_rule_for("POST", rest) && rest_irreversible_for("DELETE", rest)));
    return true;
}

/* Three patterns. If each covers the next, the first covers the last, or one ceiling could lift another. */
static void check_covering(const struct piece *in)
{
    struct endpoint patterns[3];
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (endpoint_pattern_parse(in[i].text, &patterns[i]) < 0)
            return;
    REQUIRE(endpoint_pattern_covers(&patterns[0], &patterns[0]));
    if (endpoint_pattern_covers(&patterns[0], &patterns[1]) &&
        endpoint_pattern_covers(&patterns[1], &patterns[2]))
        REQUIRE(endpoint_pattern_covers(&patterns[0], &patterns[2]));
}

bool fuzz_endpoint(const struct piece *in, UNUSED size_t count)
{
    check_covering(in + 1);
    struct endpoint endpoint;
    struct endpoint again;
    const char *path = NULL;
    if (endpoint_parse(in->bytes, in->len, &endpoint) < 0 &&
        endpoint_from_url(in->text, &endpoint, &path) < 0)
        return false;
    struct endpoint_text normal = endpoint_format(&endpoint, 0);
    REQUIRE(endpoint_parse(normal.text, strlen(normal.text), &again) == 0);
    REQUIRE(text_equal(normal.text, endpoint_format(&again, 0).text) &&
            endpoint.is_address == again.is_address);
    REQUIRE(endpoint_is_metadata(&endpoint) == endpoint_is_metadata(&again));
    return true;
}

bool fuzz_repo(const struct piece *in, UNUSED size_t count)
{
    struct repo repo;
    struct repo again;
    if (repo_parse(in[0].text, &repo) < 0 && repo_from_parts(in[0].text, in[1].text, &repo) < 0)
        return false;
    REQUIRE(repo_parse(repo_format(&repo).text, &again) == 0 && repo_equal(&repo, &again));
    if (repo_pattern_parse(in[2].text, &again) == 0)
        (void)repo_path_matches(&again, &repo);
    return true;
}

/* Text on its way to a terminal or a record, and times. */
bool fuzz_text(const struct piece *in, UNUSED size_t count)
{
    AUTO_FREE char *printable = text_printable(in->bytes, in->len);
    AUTO_FREE char *again = text_printable(printable, strlen(printable));
    json_auto_t *valid = json_string(printable);
    REQUIRE(valid && !text_has_control(printable, strlen(printable)) && text_equal(printable, again));

    free(text_without_logins(in->text));
    AUTO_FREE char *redacted = text_redacted(in->text);
    REQUIRE(text_holds_secret(in->text) || text_equal(redacted, in->text));

    int64_t seconds = 0;
    int64_t same = 0;
    if (duration_parse(in->text, &seconds) == 0)
        REQUIRE(duration_parse(duration_format(seconds).text, &same) == 0 && same == seconds);
    time_t when = 0;
    if (clock_parse(in->text, &when) == 0)
        (void)clock_format(when);
    return true;
}
