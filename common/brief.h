/*
 * How `stint run` starts its broker: as `stint-broker run`, with these descriptors. The brief is one JSON
 * object, settled before launch, so that the broker reads no file that could have changed since:
 *
 *   run, user  the run's id, and who started it
 *   audit      the log's path
 *   policy     see common/policy/policy.h; without its grants
 *   repos      the run's repositories, each HOST/OWNER/NAME
 *   loans      see common/policy/loans.h
 *   network    see common/network.h
 *   workspace  its path, for people
 *   state      the workspace's folder, relative to the state folder
 *   gateway    the path of stint-gateway
 *   listeners  [{kind, port}, ...], one for each descriptor from BROKER_FD_LISTENERS on. The kinds are those
 *              of common/channel.h, and "broker": the run's Unix socket.
 *
 * The lifeline carries JSON lines. The launcher sends {"op": "end"}. The broker revokes what it lent, answers
 * {issued, revoked, refused, refused_names: [TEXT], allowable: [HOST]}, and exits. If the lifeline closes
 * first, the launcher was killed: the broker revokes all the same, and closes the run's log.
 */
#pragma once

#include "common/util.h"

#define BROKER_FD_LIFELINE 3
#define BROKER_FD_BRIEF 4
#define BROKER_FD_LENT 5 /* See common/redact.h. */
#define BROKER_FD_LISTENERS 6

#define BRIEF_MAX (32 * MIB)
/* The longest that a broker lives on after its run. */
#define BROKER_FAREWELL_S 20
