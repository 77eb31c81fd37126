/* The files under .github/chainguard/ on a repository's default branch, each kept for five minutes. */
#pragma once

#include "broker/service/request.h"

enum file_outcome {
    FILE_READ,
    FILE_ABSENT,  /* Or the App is not installed on its repository. */
    FILE_BARRED,  /* By a block or a freeze. */
    FILE_LIMITED, /* GitHub's limit, or the caller's share of reads. */
    FILE_FAILED,
};

struct file_answer {
    enum file_outcome outcome;
    const char *text; /* The content, or else the reason. */
    int64_t retry_after_s;
};

typedef void file_done(void *data, const struct file_answer *answer);

/* Reads with a token of the service's own from `provider`. `done` is called once, perhaps before this
 * returns. */
void octo_file_read(struct request *request, const char *provider, const char *repo, const char *name,
                    file_done *done, void *data);
