/* What a run's desk and a standing one share in answering git. */
#pragma once

#include "broker/desk.h"
#include "common/repo.h"

int git_requested_repo(const struct desk_request *request, struct repo *repo, struct error *error);
/* Records the refusal, and answers with it. `repo` is NULL if the request named none. */
void git_credential_refuse(struct client *client, const struct repo *repo, struct error *reason);
