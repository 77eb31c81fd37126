/* Keeps what was disarmed, outside the workspace and under a name that nothing acts on, and tells of it. */
#include "common/audit.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define REPORTS_MAX 1000
#define REPORTS_SAID 8
#define KEPT_COUNT_MAX 20000
#define KEPT_BYTES_MAX (512 * MIB)
#define UNLINKED_MAX 200
#define NAME_KEPT_LEN 200

void report(struct keeper *keeper, const char *action, const char *path, const char *reason)
{
    const struct plan *plan = keeper->plan;
    AUTO_FREE char *line = xasprintf("%s %s: %s", action, survey_shown(plan, path), reason);
    if (json_object_get(keeper->reports, line))
        return;
    if (json_object_size(keeper->reports) >= REPORTS_MAX) {
        keeper->reports_dropped++;
        return;
    }
    json_object_set_new_nocheck(keeper->reports, line, json_true());
    struct error error;
    struct journal *journal = &keeper->journal;
    json_t *fields =
        json_pack("{ss so so}", "action", action, "path", journal_text(journal, survey_shown(plan, path)),
                  "reason", journal_text(journal, reason));
    if (audit_append(&journal->audit, "note", fields, AUDIT_WRITTEN, &error) < 0)
        json_object_set_new_nocheck(keeper->reports, error.text, json_true());
}

int folder_unlock(int parent, const char *name)
{
    AUTO_CLOSE int fd = open_no_links(parent, name, O_PATH | O_DIRECTORY, 0);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    return (st.st_mode & S_IRWXU) == S_IRWXU ? 0 : chmod(path_of_fd(fd).text, (st.st_mode & 07777) | S_IRWXU);
}

static char *folder_in_state(const struct keeper *keeper)
{
    return xasprintf("%s/quarantine/%s", keeper->plan->workspace.state, keeper->plan->run);
}

/* A name for the next thing to keep. NULL if it cannot be kept. */
static char *next_name(struct keeper *keeper, const char *path)
{
    struct error error;
    AUTO_FREE char *folder = folder_in_state(keeper);
    if (keeper->quarantine < 0)
        keeper->quarantine = state_open(folder, &error);
    if (keeper->quarantine < 0 || keeper->kept_count >= KEPT_COUNT_MAX) {
        keeper_fail(keeper, "%s",
                    keeper->quarantine < 0
                        ? error.text
                        : "the quarantine of this run is full; see what was planted with `stint log`");
        return NULL;
    }
    const char *shown = survey_shown(keeper->plan, path);
    char *name = xasprintf("%03zu-%s.kept", ++keeper->kept_count,
                           shown + (strlen(shown) > NAME_KEPT_LEN ? strlen(shown) - NAME_KEPT_LEN : 0));
    for (char *at = name; *at; at++)
        if (!strchr(TEXT_ALNUM "._-", *at))
            *at = '%';
    return name;
}

static bool take_room(struct keeper *keeper, const char *name, size_t len)
{
    if (!name)
        return false;
    if (len > KEPT_BYTES_MAX - keeper->kept_bytes) {
        keeper_fail(keeper,
                    "%s could not be kept, since a run's quarantine holds at most %zu MiB; make large files "
                    "elsewhere, or add --write PATH",
                    name, KEPT_BYTES_MAX / MIB);
        return false;
    }
    keeper->kept_bytes += len;
    return true;
}

static void fail_to_store(struct keeper *keeper)
{
    keeper_fail(keeper, "cannot write to the quarantine: %s; make room in the state folder", strerror(errno));
}

static void store(struct keeper *keeper, const char *name, const char *bytes, size_t len)
{
    if (take_room(keeper, name, len) && create_file(keeper->quarantine, name, 0600, bytes, len) < 0)
        fail_to_store(keeper);
}

void quarantine_keep(struct keeper *keeper, const char *action, const char *path, const char *bytes,
                     size_t len, const char *reason)
{
    AUTO_FREE char *name = next_name(keeper, path);
    store(keeper, name, bytes, len);
    report(keeper, action, path, reason);
}

static void store_file(struct keeper *keeper, const char *name, int fd)
{
    struct stat st;
    if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || !take_room(keeper, name, (size_t)st.st_size))
        return;
    AUTO_CLOSE int copy = open_no_links(keeper->quarantine, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (copy < 0 || copy_bytes(copy, fd, (size_t)st.st_size) < 0)
        fail_to_store(keeper);
}

void quarantine_keep_inner(struct keeper *keeper, const char *path, const char *reason)
{
    AUTO_CLOSE int fd =
        open_no_links(keeper->sandbox[HANDLE_ROOT], path + 1, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    AUTO_FREE char *name = fd < 0 ? NULL : next_name(keeper, path);
    store_file(keeper, name, fd);
    report(keeper, "withheld", path, reason);
}

/* Where it cannot be moved. Its writer may not have finished, so a file is copied as late as possible. */
static int copy_and_remove(struct keeper *keeper, const struct walk_entry *entry, const char *name)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(entry->folder, entry->name, target, sizeof(target));
    AUTO_CLOSE int fd =
        entry->type == DT_REG ? open_no_links(entry->folder, entry->name, O_RDONLY | O_NONBLOCK, 0) : -1;
    if (unlinkat(entry->folder, entry->name, 0) < 0)
        return -1;
    if (len >= 0)
        store(keeper, name, target, (size_t)len);
    else if (name && fd >= 0 && json_array_size(keeper->unlinked) < UNLINKED_MAX)
        json_array_append_new(keeper->unlinked, json_pack("[i s]", take_fd(&fd), name));
    else if (fd >= 0)
        store_file(keeper, name, fd);
    return 0;
}

void quarantine_move(struct keeper *keeper, const struct walk_entry *entry, const char *reason)
{
    AUTO_FREE char *name = next_name(keeper, entry->path);
    AUTO_FREE char *parent = path_parent(entry->path);
    for (int tries = 2; tries > 0; tries--) {
        /* A link is kept as text, so that nobody follows it from there. */
        if ((name && entry->type != DT_LNK &&
             renameat(entry->folder, entry->name, keeper->quarantine, name) == 0) ||
            copy_and_remove(keeper, entry, name) == 0) {
            report(keeper, "disarmed", entry->path, reason);
            return;
        }
        if (errno == ENOENT)
            return;
        (void)folder_unlock(AT_FDCWD, parent);
    }
    keeper_fail(keeper, "cannot disarm %s, although %s; remove it before you use this folder", entry->path,
                reason);
}

void quarantine_finish(struct keeper *keeper)
{
    JSON_EACH (file, keeper->unlinked) {
        AUTO_CLOSE int fd = (int)json_integer_value(json_array_get(file, 0));
        store_file(keeper, json_string_value(json_array_get(file, 1)), fd);
    }
    journal_drop(&keeper->journal, "note", keeper->reports_dropped, "the keeper has too much to report");
    size_t count = 0;
    const char *line = NULL;
    json_t *value = NULL;
    json_object_foreach (keeper->reports, line, value)
        if (count++ < REPORTS_SAID)
            say("%s", line);
    if (count > REPORTS_SAID)
        say("and %zu more; see `stint log --run %s`", count + keeper->reports_dropped - REPORTS_SAID,
            keeper->plan->run);
    if (keeper->quarantine >= 0) {
        AUTO_FREE char *state = state_folder();
        AUTO_FREE char *folder = folder_in_state(keeper);
        say("kept for inspection in %s/%s; to let a run change such a path, add --write PATH", state, folder);
    }
    if (keeper->failed)
        say("the run was ended: %s", keeper->error.text);
}
