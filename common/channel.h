/*
 * How the broker starts the gateway, and what the two say to each other. Both come from one build, so this
 * is no public interface.
 *
 * The gateway starts in "/", in a session of its own, with an empty environment and these descriptors.
 * Its stderr is the broker's, but a terminal is open for writing only.
 * Its settings are one JSON object:
 *
 *   run        the run's id
 *   owner      who answers for the policy, if it says
 *   network    see common/network.h
 *   loans      those of the run's loans that have a stand-in (common/policy/loans.h), each with its
 *              "index" in the brief, and with "forge": HOST if it is a forge's
 *   confirm    the policy's approve.confirm; and `unattended`, true if nobody can be asked
 *   listeners  [{"kind": KIND, "port": N}, ...], one for each descriptor from GATEWAY_FD_LISTENERS on
 *
 * KIND is one of:
 *
 *   proxy      TCP on the sandbox's 127.0.0.1: the HTTP and CONNECT proxy
 *   dns        UDP on the sandbox's 127.0.0.53:53
 *   direct     TCP on every IPv4 address of the sandbox, at one port: 80, 443, each port allowed for a name,
 *              and each of host_ports. The address that the client dialled says where it wants to go.
 *   publish    TCP on the host's 127.0.0.1, to be joined to the same port on the sandbox's loopback
 *   opener     SOCK_SEQPACKET to the sandbox's init, which answers each `struct open_request` with an int
 *              (0 or an errno) and, on success, a new non-blocking socket of the sandbox's network
 *
 * The channel is a stream of JSON objects, one a line. A request has "op", and "id" if it wants a reply. The
 * reply has the same "id", and "error" (a text for the client) if it failed. From the gateway:
 *
 *   resolve    {host, port} of an allowed target or an upstream proxy or a connect_to -> {addresses: [TEXT]}
 *              with IPv6 in brackets. The gateway can open no file, so the system's resolver runs for it.
 *   record     {event, fields: {...}} -> {}. The broker stamps it and logs it. The events are
 *                deny    {what: "connect", target: "HOST:PORT", reason, rule?, allowable?}, where allowable
 *                        is true if allowing the target would help
 *                deny    the same with what: "resolve" and target: "HOST", for a DNS query
 *                egress  {target, rule, decision: "allow"}, at the first connection to each target
 *                egress  {target, connections, bytes_sent, bytes_received}, for each at the end
 *                api     a request to a judged host that changes no forge; docs/rules.md has the fields
 *                deny    with what: "api" or "push"
 *              Equal records are sent once, and the number of each event is bounded. If any had no room,
 *              that event is sent once more at the end, with no target: {what: "unrecorded", count, reason}.
 *   record_writes  {event: "push" or "api", records: [{...}]} -> {} once all are in the log
 *   certify    {target: "HOST:PORT"} of a judged host -> {key, certificate} in PEM, for that host alone
 *   borrow     {loan: INDEX, write} -> {secret, username?}. Without `write`, a read-only token where
 *              there is one. A remote provider's comes with {rules, born_ms, lent_until_ms}.
 *              {waiting: true} comes first if a person is asked.
 *   rejected   {loan, write, secret}: the server answered 401, so the next `borrow` should get a new one
 *   owned      {loan, refs: [REF]} -> {owned: {REF: ID}}: see broker/branches.h
 *   pushed     {loan, updates: [{ref, old, new}]}: what the forge accepted
 *   ask        -> {approval: ID}, with "error" for a no. {waiting: true} comes first if a person is asked.
 * One of {what: "connect", target} {what: "push", loan, outside, refs: [{ref, old, new, change, rule, asked,
 * subjects, complete}]} {what: "api", loan, outside, action, call, query, body, abridged, body_len,
 * body_sha256} where `outside` is true if the rules refuse it, and false if it is only to be confirmed
 *   withdraw   {asked: the id of an `ask`}: its client has gone
 *
 * From the broker:
 *
 *   allow      {pattern, rule}: one more entry for network.allow -> {} once it is in force
 *
 * When the channel's input ends, the run is over: the gateway sends what it still has to record, and exits.
 */
#pragma once

#include "common/util.h"

#define GATEWAY_FD_CHANNEL 3
#define GATEWAY_FD_SETTINGS 4
#define GATEWAY_FD_LISTENERS 5

#define CHANNEL_LINE_MAX (2 * MIB) /* Room for the records of the largest push. */
#define CHANNEL_SETTINGS_MAX (16 * MIB)

enum open_kind {
    OPEN_LISTENER, /* A "direct" listener at `port`. */
    OPEN_TCP4,     /* Not yet connected. */
    OPEN_TCP6,
};

struct open_request {
    uint16_t kind;
    uint16_t port;
};
