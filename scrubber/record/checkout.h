/* What git knew at launch of each checkout in the writable folders, from the keeper's copies of its files. */
#pragma once

#include "scrubber/workspace/keeper/mirror.h"

#include <sys/queue.h>

struct checkout {
    SLIST_ENTRY(checkout) link;
    char *top, *git_dir, *common_dir;
    struct git_index first;
    time_t indexed;          /* When that index was written. */
    struct git_index latest; /* Read on first use, at the end. */
    bool has_latest;
};

SLIST_HEAD(checkouts, checkout);

/* The one that holds the folder. NULL if there is none, or the run made it. */
struct checkout *checkout_of(struct checkouts *known, const struct keeper *keeper, const char *folder);
/* What its index had at launch for an absolute path, or NULL. */
const struct index_entry *checkout_entry(const struct checkout *checkout, const char *path);
/* Whether the file still is as git saw it when it made the entry. */
bool checkout_vouches(const struct checkout *checkout, const struct index_entry *entry,
                      const struct stat *st);
/* Whether the file has the entry's change time, and yet another size. */
bool checkout_sees_cut(const struct index_entry *entry, const struct stat *st);
const struct git_index *checkout_latest(struct checkout *checkout, const struct keeper *keeper);

typedef void tracked_visitor(void *data, const char *path);
/* Calls `visit` with the absolute path of each file that one of its indexes has below the folder. */
void checkout_each_below(const struct checkout *checkout, const struct git_index *index, const char *folder,
                         tracked_visitor *visit, void *data);

/* The workspace's reflog of HEAD, as the keeper saw it last; a new reference, or NULL. */
json_t *checkout_reflog(const struct keeper *keeper);
/* The commits that it tells of by now, and did not then. */
json_t *checkout_commits_since(const struct keeper *keeper, const json_t *reflog);
