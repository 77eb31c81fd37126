#include "common/outstanding.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/json.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define FOLDER "outstanding"
#define NOTE_VERSION 1
#define NOTE_MAX (16 * KIB)

int outstanding_add(const struct outstanding *note, struct error *error)
{
    AUTO_CLOSE int folder = state_open(FOLDER, error);
    if (folder < 0)
        return -1;
    json_auto_t *value =
        json_pack("{si ss ss ss sI}", "v", NOTE_VERSION, "run", note->run, "provider", note->provider, "repo",
                  note->repo, "valid_until", (json_int_t)note->valid_until);
    AUTO_BUF struct buf line = BUF(NOTE_MAX);
    AUTO_CLOSE int fd = open_no_links(folder, note->token.hex, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || flock(fd, LOCK_SH) < 0 || json_add_line(&line, value) < 0 ||
        write_all(fd, line.data, line.len) < 0)
        return fail_errno(error, "cannot note the token in the state folder");
    return take_fd(&fd);
}

static char *folder_path(void)
{
    AUTO_FREE char *state = state_folder();
    return path_join(state, FOLDER);
}

void outstanding_remove(const struct digest *token)
{
    AUTO_FREE char *folder = folder_path();
    AUTO_FREE char *path = path_join(folder, token->hex);
    (void)unlink(path);
}

static void report_one(int folder, const char *name, const char *run)
{
    json_auto_t *note = json_read_file(folder, name, NOTE_MAX);
    AUTO_CLOSE int fd = open_no_links(folder, name, O_RDONLY | O_NONBLOCK, 0);
    if (!note || fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || faccessat(folder, name, F_OK, 0) < 0)
        return;
    time_t until = json_number_at(note, "valid_until");
    if (until <= time(NULL))
        (void)unlinkat(folder, name, 0);
    else if (!run || text_equal(run, json_text_at(note, "run")))
        say("warning: a token for %s from %s was not revoked and stays valid until %s (run %s, SHA-256 "
            "%.12s)",
            json_text_or(note, "repo", "?"), json_text_or(note, "provider", "?"), clock_format(until).text,
            json_text_or(note, "run", "?"), name);
}

void outstanding_report(const char *run)
{
    AUTO_FREE char *folder = folder_path();
    AUTO_LISTING DIR *listing = opendir(folder);
    for (const struct dirent *entry = NULL; listing && (entry = next_entry(listing));)
        report_one(dirfd(listing), entry->d_name, run);
}
