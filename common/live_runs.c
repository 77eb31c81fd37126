#include "common/live_runs.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define VERSION 1
#define FACTS ".json"
#define REVOKED ".revoked"
#define FACTS_MAX MIB

int control_folder_open(struct error *error)
{
    AUTO_FREE char *named = runtime_folder();
    AUTO_FREE char *path = path_resolved(named);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, path, 0700);
    struct stat st;
    if (folder < 0 || fstat(folder, &st) < 0)
        return fail_errno(error, "cannot open the runtime folder %s", named);
    if (st.st_uid != geteuid() || (st.st_mode & 077))
        return fail(error, "the runtime folder %s is not private; make it yours, with mode 700", named);
    return take_fd(&folder);
}

char *control_socket_path(int folder, const char *name)
{
    return xasprintf("/proc/self/fd/%d/%s", folder, name);
}

static void remove_files(int folder, const char *name)
{
    AUTO_FREE char *mark = xasprintf("%.*s" REVOKED, (int)(strlen(name) - strlen(FACTS)), name);
    (void)unlinkat(folder, name, 0);
    (void)unlinkat(folder, mark, 0);
}

int live_run_begin(struct live_run *run, json_t *facts, struct error *error)
{
    json_auto_t *owned = facts;
    *run =
        (struct live_run){control_folder_open(error), -1, xasprintf("%s" FACTS, json_text_at(facts, "run"))};
    if (run->folder < 0)
        return -1;
    json_object_update_new(owned,
                           json_pack("{si sI}", "v", VERSION, "started_ms", (json_int_t)clock_wall_ms()));
    AUTO_BUF struct buf text = BUF(FACTS_MAX);
    /* Locked before it is written: only a whole file with no lock is a dead run's. */
    run->file = openat(run->folder, run->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (run->file < 0 || flock(run->file, LOCK_EX) < 0 || json_add_line(&text, owned) < 0 ||
        write_all(run->file, text.data, text.len) < 0)
        return fail_errno(error, "cannot write in the runtime folder");
    return 0;
}

void live_run_end(struct live_run *run)
{
    if (run->file >= 0)
        remove_files(run->folder, run->name);
    close_fd(&run->file);
    close_fd(&run->folder);
    free(TAKE(run->name));
}

static json_t *read_facts(int folder, const char *name)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF struct buf text = BUF(FACTS_MAX);
    json_auto_t *facts =
        file < 0 || read_regular(file, &text) < 0 ? NULL : json_parse_object(buf_text(&text), text.len);
    if (json_number_at(facts, "v") != VERSION || !text_made_of(json_text_or(facts, "run", ""), TEXT_ALNUM))
        return NULL;
    if (flock(file, LOCK_SH | LOCK_NB) == 0) {
        remove_files(folder, name);
        return NULL;
    }
    json_object_set_new(facts, "revoked",
                        json_boolean(live_run_is_revoked(folder, json_text_at(facts, "run"))));
    return TAKE(facts);
}

json_t *live_runs_list(int folder)
{
    json_t *runs = json_array();
    AUTO_LISTING DIR *listing = open_listing(folder, ".");
    for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
        json_t *facts = text_ends_with(entry->d_name, FACTS) ? read_facts(folder, entry->d_name) : NULL;
        size_t at = json_array_size(runs);
        while (at > 0 && json_number_at(json_array_get(runs, at - 1), "started_ms") >
                             json_number_at(facts, "started_ms"))
            at--;
        json_array_insert_new(runs, at, facts);
    }
    return runs;
}

int live_run_revoke(int folder, const char *run, struct error *error)
{
    AUTO_FREE char *mark = xasprintf("%s" REVOKED, run);
    return create_file(folder, mark, 0600, "", 0) < 0 && errno != EEXIST
               ? fail_errno(error, "cannot mark run %s as revoked in the runtime folder", run)
               : 0;
}

bool live_run_is_revoked(int folder, const char *run)
{
    AUTO_FREE char *mark = xasprintf("%s" REVOKED, run);
    return faccessat(folder, mark, F_OK, 0) == 0;
}
