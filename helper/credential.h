/* The parts of stint-credential. Each returns an exit status. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/* The keys of a request to the broker. Any but the first may be NULL. */
struct question {
    const char *operation, *provider, *target, *client_id;
};

/* Appends the broker's "body". */
int ask_for_body(const struct question *question, struct buf *body, struct error *error);
/* Appends an identity token, and gives the milliseconds until the broker has the next. */
int ask_for_identity(const char *provider, struct buf *token, uint64_t *due_ms, struct error *error);

/* Answers HTTP on the listening socket at standard input. */
int serve_endpoints(void);
/* Writes the run's token files, and leaves a process behind that keeps them fresh. */
int keep_token_files(void);
