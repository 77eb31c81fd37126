/* A push on the wire: its commands and the report on them. Only the form that git writes is read. */
#pragma once

#include "broker/forge/packet.h"
#include "common/error.h"
#include "common/json.h"

#define PUSH_COMMANDS_MAX 1024
#define PUSH_SHALLOWS_MAX 4096
#define PUSH_REF_MAX 255
#define PUSH_REPORT_MAX MIB

struct push {
    /* [{ref, old, new}]. Judging adds "change" and "rule", and "refusal" to each that may not pass. */
    json_t *commands;
    json_t *shallow; /* Has a key for each commit whose parents the client lacks. */
    size_t pack_at;  /* Where the commands end. */
    bool reports;
    bool side_band;
    bool sha256;
};

/* 1 once all commands are there, 0 if more is needed, or -1. Clears `push` first. */
int push_parse(struct bytes body, struct push *push, struct error *error);
void push_clear(struct push *push);

/* Whether an id stands for no object. */
bool id_is_none(const char *id);

/* The report that refuses every command. */
void push_write_refusal(const struct push *push, struct buf *report);
/* The commands that a forge's report accepts. */
json_t *push_accepted(const struct push *push, struct bytes report);
