/* What tells a checkout's repository: remotes' URLs, their rewrites, SSH's host aliases and `.git` files. */
#include "scrubber/git/config.h"
#include "scrubber/git/layout.h"
#include "scrubber/git/remote.h"
#include "scrubber/git/ssh_alias.h"
#include "tests/fuzz/fuzz.h"

#define ALIAS "work"

/* No file is opened: the pattern itself is the included text. */
static char *include_pattern(const char *pattern, UNUSED void *data)
{
    AUTO_FREE char *text = xstrdup(pattern);
    return strlen(text) > KIB ? NULL : ssh_host_name_in(text, ALIAS, include_pattern, NULL);
}

static void check_alias(const char *ssh_config)
{
    AUTO_FREE char *text = xstrdup(ssh_config);
    AUTO_FREE char *host = ssh_host_name_in(text, ALIAS, include_pattern, NULL);
    REQUIRE(!host || (strlen(host) <= KIB && !strpbrk(host, " \t\r\n\"")));
}

static void check_pointer(const struct piece *dot_git)
{
    free(scratch_file("checkout/.git", dot_git->bytes, dot_git->len));
    AUTO_FREE char *git_dir = git_read_pointer(scratch_folder(), "checkout/.git", "gitdir: ");
    REQUIRE(!git_dir || git_dir[0] == '/');
}

/* A git config, an ssh_config and a `.git` file. */
bool fuzz_remote(const struct piece *in, size_t count)
{
    /* The real ~/.ssh stays unread. */
    if (!text_equal(getenv("HOME"), scratch_folder()))
        REQUIRE(setenv("HOME", scratch_folder(), 1) == 0);
    check_alias(in[1].text);
    if (count > 2)
        check_pointer(&in[2]);

    struct error error;
    struct repo repo;
    struct repo again;
    json_auto_t *config = git_config_parse(in->bytes, in->len, &error);
    if (!git_remote_repo(config, "origin", &repo))
        return false;
    REQUIRE(repo_parse(repo_format(&repo).text, &again) == 0 && repo_equal(&repo, &again));
    return true;
}
