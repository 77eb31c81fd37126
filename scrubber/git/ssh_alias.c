#include "scrubber/git/ssh_alias.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/plan/written.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#define DEPTH_MAX 10
#define FILES_MAX 1000
#define TOTAL_MAX (4 * MIB)

static bool host_patterns_match(char *patterns, const char *alias)
{
    bool matched = false;
    char *rest = NULL;
    for (char *word = strtok_r(patterns, " \t\r\"", &rest); word; word = strtok_r(NULL, " \t\r\"", &rest)) {
        if (word[0] == '!' && fnmatch(word + 1, alias, FNM_CASEFOLD) == 0)
            return false;
        matched = matched || fnmatch(word, alias, FNM_CASEFOLD) == 0;
    }
    return matched;
}

/* %h stands for the alias. What is far too long for a host comes out empty. */
static char *expanded(const char *value, const char *alias)
{
    AUTO_BUF struct buf name = BUF(KIB);
    for (const char *token = NULL; !name.full && (token = strstr(value, "%h"));
         value = token + strlen("%h")) {
        buf_add(&name, value, (size_t)(token - value));
        buf_add_text(&name, alias);
    }
    buf_add_text(&name, value);
    return xstrdup(name.full ? "" : buf_text(&name));
}

char *ssh_host_name_in(char *text, const char *alias, ssh_include *include, void *data)
{
    char *found = NULL;
    bool applies = true;
    while (text && !found) {
        char *value = strsep(&text, "\n");
        value += strspn(value, " \t");
        const char *keyword = strsep(&value, " \t=");
        if (!value)
            continue;
        value += strspn(value, " \t=\"");
        if (strcasecmp(keyword, "host") == 0 || strcasecmp(keyword, "match") == 0)
            applies = strcasecmp(keyword, "host") == 0 && host_patterns_match(value, alias);
        value[strcspn(value, " \t\r\"")] = '\0';
        if (applies && strcasecmp(keyword, "hostname") == 0)
            found = expanded(value, alias);
        else if (applies && strcasecmp(keyword, "include") == 0)
            found = include(value, data);
    }
    return found;
}

struct search {
    const char *alias;
    int depth, files;
    size_t bytes;
    bool over_limit;
};

static char *search_files(const char *pattern, void *data)
{
    struct search *search = data;
    AUTO_FREE char *ssh = path_join(home_folder(), ".ssh");
    AUTO_FREE char *whole = path_absolute(pattern, ssh);
    glob_t files;
    if (search->over_limit || glob(whole, 0, NULL, &files) != 0)
        return NULL;
    char *found = NULL;
    for (size_t i = 0; !found && !search->over_limit && i < files.gl_pathc; i++) {
        AUTO_BUF struct buf text = BUF(TOTAL_MAX - search->bytes);
        bool read = !reached_through_written(files.gl_pathv[i], NULL) &&
                    read_file(AT_FDCWD, files.gl_pathv[i], &text) == 0;
        search->bytes += text.len;
        search->over_limit = text.full || ++search->files > FILES_MAX || search->depth > DEPTH_MAX;
        search->depth++;
        if (read && !search->over_limit)
            found = ssh_host_name_in(text.data, search->alias, search_files, search);
        search->depth--;
    }
    globfree(&files);
    return found;
}

char *ssh_host_name(const char *alias)
{
    static bool said;
    struct search search = {.alias = alias};
    AUTO_FREE char *found = search_files("config", &search);
    if (search.over_limit && !said)
        say("~/.ssh/config and its includes are over %zu MiB, %d files or %d levels, so some host aliases "
            "are not read; look for a loop, or give the remote its real host",
            TOTAL_MAX / MIB, FILES_MAX, DEPTH_MAX);
    said = said || search.over_limit;
    /* An earlier value may lie in what was not read. */
    return search.over_limit ? NULL : TAKE(found);
}
