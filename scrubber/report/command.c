/* `stint report`: one run's story, on the screen, as a page or as JSON. */
#include "common/io.h"
#include "common/options.h"
#include "common/policy/policy.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/report/outline.h"
#include "scrubber/report/page.h"
#include "scrubber/report/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_MAX (256 * MIB)

static const struct command_help help = {
    .usage = "report [RUN] [--html FILE] [--json]",
    .about = "Tells one run's story, what needs attention first. RUN is the start of its id; by default the\n"
             "run that started last.\n\n"
             "Examples:\n"
             "  stint report\n"
             "  stint report 3f9c --html run.html\n"
             "  stint report --json | jq -e '.attention == {}'",
    .options =
        (const struct option_spec[]){
            {"html", "FILE",
             "write it as one page, with a timeline, every command and the diffs; - is stdout"},
            OPTION_JSON,
            OPTION_CONFIG,
            {0},
        },
};

/* A slip of the hand must not cost the log or a key, nor a link that a run planted lead the page elsewhere.
 */
static bool may_replace(const char *path)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return true;
    char start[sizeof(PAGE_START)] = "";
    AUTO_CLOSE int fd = S_ISREG(st.st_mode) ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    ssize_t len = fd < 0 ? -1 : read(fd, start, sizeof(start) - 1);
    return len == 0 || text_equal(start, PAGE_START);
}

static int save_page(const struct story *story, const char *path, struct error *error)
{
    AUTO_BUF struct buf page = BUF(PAGE_MAX);
    if (page_write(story, &page, error) < 0)
        return -1;
    if (text_equal(path, "-"))
        return write_all(STDOUT_FILENO, page.data, page.len) < 0
                   ? fail_errno(error, "cannot write the output")
                   : 0;
    if (!may_replace(path))
        return fail(error, "%s exists and is not a page; remove it, or name another file", path);
    if (replace_file(AT_FDCWD, path, 0600, page.data, page.len) < 0)
        return fail_errno(error, "cannot write %s", path);
    say("wrote the report on run %s to %s", story->run, path);
    return 0;
}

static int report(const json_t *options, const char *run, struct error *error)
{
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    CLEANUP(story_clear) struct story story = {0};
    const char *html = option_value(options, "html");
    bool began = progress_begin("reading the log");
    int r = policy ? story_read(&story, policy_log_path(policy), run, error) : -1;
    progress_end(&began);
    if (r < 0 || (html && save_page(&story, html, error) < 0))
        return -1;
    if (json_flag_at(options, "json")) {
        json_auto_t *document = outline_json(&story);
        command_print_json(document);
    } else if (!html) {
        screen_print(&story);
    }
    return 0;
}

int command_report(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0] && (argv[1] || !argv[0][0]))
        options_misuse(&help, "name one run, by the start of its id, or none");
    if (json_flag_at(options, "json") && text_equal(option_value(options, "html"), "-"))
        options_misuse(&help, "--json takes stdout, so --html needs a file");
    struct error error;
    return command_finish(report(options, argv[0], &error), &error);
}
