/* The desk of `stint broker`, which lends for whichever repository git names. */
#pragma once

#include "broker/desk.h"

/*
 * `listener` is the brief's entry: {kind: "standing", grants, users}. It has the forges' grants, and the uids
 * to answer. The brief's `loans` start empty, and its `repos`, if there are any, are the only ones to lend
 * for.
 */
struct desk *standing_desk_new(struct broker *broker, const json_t *listener, int fd);
