#include "common/outstanding.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "outstanding"
#define NOTE_VERSION 1
#define NOTE_MAX (16 * KIB)
#define WRITING_MOST_S 60 /* An unfinished note of this age is one that a crash cut short. */

/* clock_elapsed_ms starts anew with each boot. Empty if the boot is not known. */
static char *boot_id(void)
{
    AUTO_BUF struct buf id = BUF(KIB);
    (void)read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &id);
    return xstrndup(buf_text(&id), strcspn(buf_text(&id), "\n"));
}

int outstanding_add(const struct outstanding *note, struct error *error)
{
    AUTO_CLOSE int folder = state_open(FOLDER, error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *boot = boot_id();
    json_auto_t *value = json_pack("{si ss so ss ss sI ss sI}", "v", NOTE_VERSION, "run", note->audit->run,
                                   "log", json_bytes(note->audit->path), "provider", note->provider, "repo",
                                   note->repo, "valid_until", (json_int_t)note->valid_until, "boot", boot,
                                   "clock_setting_ms", (json_int_t)clock_setting_ms());
    AUTO_BUF struct buf line = BUF(NOTE_MAX);
    AUTO_CLOSE int fd = open_no_links(folder, note->name.hex, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd >= 0 && flock(fd, LOCK_SH) == 0 && json_add_line(&line, value) == 0 &&
        write_all(fd, line.data, line.len) == 0)
        return take_fd(&fd);
    error_set_errno(error, "cannot note the token in the state folder");
    (void)unlinkat(folder, note->name.hex, 0);
    return -1;
}

static char *folder_path(void)
{
    AUTO_FREE char *state = state_folder();
    return path_join(state, FOLDER);
}

void outstanding_remove(const struct digest *name)
{
    AUTO_FREE char *folder = folder_path();
    AUTO_FREE char *path = path_join(folder, name->hex);
    (void)unlink(path);
}

/* These two return whether the note is done with. */
static bool report_mint(json_t *note)
{
    struct audit audit = {json_text_or(note, "log", ""), json_text_or(note, "run", "?")};
    const char *provider = json_text_or(note, "provider", "?");
    const char *repo = json_text_or(note, "repo", "?");
    say("warning: %s may have made a token for %s that reached nobody; it ends when it expires (run %s)",
        provider, repo, audit.run);
    struct error ignored;
    return audit_append(&audit, "lost", json_pack("{ss ss}", "provider", provider, "repo", repo),
                        AUDIT_ON_DISK, &ignored) == 0;
}

static bool report_token(const json_t *note, const char *name)
{
    AUTO_FREE char *boot = boot_id();
    time_t until = json_number_at(note, "valid_until");
    if (boot[0] && text_equal(boot, json_text_at(note, "boot")))
        until += clock_step_s(json_number_at(note, "clock_setting_ms"));
    if (until <= time(NULL))
        return true;
    say("warning: a token for %s from %s was not revoked and stays valid until %s (run %s, SHA-256 %.12s)",
        json_text_or(note, "repo", "?"), json_text_or(note, "provider", "?"), clock_format(until).text,
        json_text_or(note, "run", "?"), name);
    return false;
}

static bool was_cut_short(const struct stat *st)
{
    return st->st_size == 0 && st->st_mtime < time(NULL) - WRITING_MOST_S;
}

static void report(int folder, const char *name, const char *run)
{
    json_auto_t *note = json_read_file(folder, name, NOTE_MAX);
    AUTO_CLOSE int fd = open_no_links(folder, name, O_RDONLY | O_NONBLOCK, 0);
    struct stat st;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &st) < 0 || st.st_nlink == 0 ||
        (run && !text_equal(run, json_text_at(note, "run"))))
        return;
    bool done = was_cut_short(&st);
    if (note)
        done = json_number_at(note, "valid_until") ? report_token(note, name) : report_mint(note);
    if (done)
        (void)unlinkat(folder, name, 0);
}

void outstanding_report(const char *run)
{
    AUTO_FREE char *folder = folder_path();
    AUTO_LISTING DIR *listing = opendir(folder);
    for (const struct dirent *entry = NULL; listing && (entry = next_entry(listing));)
        report(dirfd(listing), entry->d_name, run);
}

void outstanding_report_one(const struct digest *name)
{
    AUTO_FREE char *path = folder_path();
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    report(folder, name->hex, NULL);
}
