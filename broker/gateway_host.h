/* Starts the gateway on first use, and answers it. See common/channel.h. The gateway is not trusted. */
#pragma once

#include "broker/broker.h"
#include "broker/link.h"
#include "common/endpoint.h"
#include "common/io.h"

struct gateway_host {
    struct broker *broker;
    json_t *listeners; /* As in the gateway's settings. */
    int fds[IO_FDS_MAX];
    struct event *events[IO_FDS_MAX];
    struct link *link;  /* While a gateway runs. */
    json_t *late_rules; /* Entries of network.allow that came after the launch. */
    pid_t pid;
    unsigned starts;
    unsigned renewals;     /* Starts that were no fault. */
    struct event *renewal; /* Ends a gateway that was told to go. */
    LIST_HEAD(, asking) askings;
    json_t *approved; /* Has a key for each target of network.ask that has had a yes. */
    size_t lookups;
    void (*closed)(void *);
    void *closed_data;
};

/* Takes over a listener, described as in the brief. Its first client starts the gateway. */
int gateway_host_add(struct gateway_host *host, json_t *listener, int fd);
/* Passes on an entry that has been added to the brief's network.allow. */
void gateway_host_allow(struct gateway_host *host, json_t *rule);
/* Ends the gateway, with its connections and every secret that it holds. The next client starts a new one. */
void gateway_host_renew(struct gateway_host *host);
/* Lets the gateway record what it still has to, then calls `done`. */
void gateway_host_close(struct gateway_host *host, void (*done)(void *), void *data);
/* Ends a gateway that is still there, and releases everything. */
void gateway_host_clear(struct gateway_host *host);

/* Answers one message from the gateway. */
void gateway_answer(struct gateway_host *host, json_t *message);
void gateway_ask(struct gateway_host *host, json_t *request);
/* With no request, it withdraws them all. */
void gateway_withdraw(struct gateway_host *host, json_t *request);
/* Whether a rule allows the target, and a person has if the rule asks. */
bool gateway_may_reach(const struct gateway_host *host, const struct endpoint *target);
