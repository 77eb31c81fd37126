/*
 * The log's folder, whose path is the log's with ".d" added:
 *
 *   SEQ.jsonl          a rotated file, named by its last record's number in 20 digits
 *   checkpoint.json    a copy of the latest checkpoint
 *   forwarded-ID.json  how far one destination has got
 *   policies/          the policies that runs had
 *   upkeep             a lock, last changed when the log was last signed
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define LOG_CHECKPOINT "log.checkpoint" /* The event. */
#define LOG_LATEST "checkpoint.json"
#define LOG_POLICIES "policies"
#define LOG_UPKEEP "upkeep"

/* The path of `name` in the folder; with "", the folder's own. */
char *log_file(const char *log, const char *name);
/* Opens `below` in the folder, "" for itself, making it private if it is new. */
int log_folder_open(const char *log, const char *below, struct error *error);
/* The folder that holds each run's own. */
char *log_runs_folder(const char *log);

char *log_rotated_path(const char *log, int64_t last_seq);
/* The number of the oldest rotated file that ends after record `seq`. 0 if there is none; -1 with errno. */
int64_t log_rotated_after(const char *log, int64_t seq);
/* The same for the newest. */
int64_t log_rotated_newest(const char *log);

/* The copy of the latest checkpoint, or NULL. */
json_t *log_latest_checkpoint(const char *log);
/* Whether it is time to sign or to rotate, by the policy's `audit` section. The first call starts the clock.
 */
bool log_upkeep_is_due(const json_t *settings);
/* How many seconds may pass between checkpoints. */
int64_t log_checkpoint_every(const json_t *settings);
/* Whether a log of this size is to be rotated. */
bool log_is_full(const json_t *settings, off_t size);

/* Takes a file's lock, or gives up with EWOULDBLOCK. */
int log_lock(int fd, int64_t wait_ms);
/* Whether the descriptor is of the file that is now at `path`. */
bool log_is_at(int fd, const char *path);
