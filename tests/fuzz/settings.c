/* Files of which the sandbox gets a copy without the secrets. */
#include "common/path.h"
#include "scrubber/plan/plan.h"
#include "scrubber/settings/clean.h"
#include "tests/fuzz/fuzz.h"

/* It has the shape of a token. Blanks surround it, since a shape counts only as a word of its own. */
#define TOKEN_END "dummy0dummy1dummy2dummy3dummy4dummy5"
#define PLANTED " ghp_" TOKEN_END " "

static bool keep_all(UNUSED const char *name, UNUSED const char *value, UNUSED void *data)
{
    return true;
}

bool fuzz_settings(const struct piece *in, UNUSED size_t count)
{
    if (strstr(in->text, "dummy"))
        return false;
    AUTO_BUF struct buf text = piece_planted(in, PLANTED);
    AUTO_FREE char *lines = clean_lines(buf_text(&text), keep_all, NULL);
    REQUIRE(!strstr(lines, TOKEN_END));
    AUTO_FREE char *ini = clean_ini(buf_text(&text));
    REQUIRE(!strstr(ini, TOKEN_END));

    json_auto_t *value = settings_parse_json(buf_text(&text));
    json_auto_t *clean = value ? clean_json(value) : NULL;
    if (!clean)
        return lines[0];
    AUTO_BUF struct buf written = BUF(SETTINGS_MAX);
    (void)json_add_line(&written, clean);
    REQUIRE(!holds(&written, TOKEN_END));
    json_auto_t *again = clean_json(clean);
    REQUIRE(json_equal(clean, again));
    return true;
}

/* What the sandbox is shown of a .env file, to be freed. */
static char *shown_of(const char *bytes, size_t len)
{
    json_auto_t *policy = json_pack("{s{s[ss]}}", "sandbox", "env", "PORT", "NAME");
    json_auto_t *environment = json_object();
    json_auto_t *let_in = json_array();
    json_auto_t *mask = json_object();
    AUTO_FREE char *path = scratch_file(".env", bytes, len);
    AUTO_FREE char *root = path_parent(path);
    struct plan plan = {.policy = policy,
                        .environment = environment,
                        .let_in = let_in,
                        .workspace = {.cwd = root, .root = root}};
    dotenv_let_through(&plan, path, mask);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (environment, name, value)
        REQUIRE(text_equal(name, "PORT") || text_equal(name, "NAME"));
    return xstrdup(json_text_or(mask, "content", ""));
}

bool fuzz_dotenv(const struct piece *in, UNUSED size_t count)
{
    AUTO_FREE char *shown = shown_of(in->bytes, in->len);
    AUTO_FREE char *again = shown_of(shown, strlen(shown));
    REQUIRE(text_equal(shown, again));
    return shown[0];
}
