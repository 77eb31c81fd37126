#include "scrubber/record/programs.h"

#include "common/policy/policy.h"
#include "scrubber/record/exec_call.h"
#include "scrubber/sandbox/filter.h"

#include <errno.h>
#include <sys/ioctl.h>

#define ROOM_DEFAULT (64 * MIB)
#define ROOM_FOR_NEW MIB
#define STAMP_SIZE 192 /* What the log adds to a record's fields. */

/* Linux 6.6: caller and recorder hand the processor straight to each other. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

struct programs programs_of(const struct plan *plan, struct journal *journal)
{
    size_t room = (size_t)json_integer_value(policy_get(plan->policy, "audit", "exec_size"));
    return (struct programs){
        .journal = journal,
        .listener = -1,
        .required = filter_listener_is_required(plan->policy),
        .as_root = plan->user.is_root,
        .room = room ? room : ROOM_DEFAULT,
        .room_for_new = ROOM_FOR_NEW,
        .seen = json_object(),
    };
}

void programs_listen(struct programs *programs, int listener)
{
    programs->listener = listener;
    (void)ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
}

static bool take_room(struct programs *programs, const json_t *fields)
{
    const char *program = json_text_or(fields, "program", "");
    size_t size = json_dumpb(fields, NULL, 0, JSON_COMPACT) + STAMP_SIZE;
    if (size <= programs->room) {
        programs->room -= size;
    } else {
        /* So that the records are whole up to one point. */
        programs->room = 0;
        if (json_object_get(programs->seen, program) || size > programs->room_for_new)
            return false;
        programs->room_for_new -= size;
    }
    json_object_set_new(programs->seen, program, json_true());
    return true;
}

static int record(struct programs *programs, json_t *fields)
{
    struct error error = {"the run used up its share of the log; raise audit.exec_size"};
    if (take_room(programs, fields) &&
        audit_append(&programs->journal->audit, "exec", json_incref(fields), AUDIT_WRITTEN, &error) == 0)
        return 0;
    if (programs->unrecorded++ > 0)
        return -1;
    programs->cause = error;
    if (programs->required)
        say("programs are being refused, since audit.require_exec is set and %s", error.text);
    return -1;
}

/* Returns 0 to let the call go on, or its errno. */
static int judge(struct programs *programs, const struct seccomp_notif *call)
{
    /* Nothing runs in the sandbox before its init does. */
    if (!programs->init_started) {
        programs->init_started = true;
        return 0;
    }
    json_auto_t *fields = exec_call_describe(call, programs->journal, programs->as_root);
    /* Answered here, not let go on: the file could appear in between, and run without a record. */
    if (!fields)
        return ENOENT;
    /* If the caller has gone, its number may by now be that of a process outside. */
    uint64_t id = call->id;
    if (ioctl(programs->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) < 0)
        return EINTR;
    return record(programs, fields) < 0 && programs->required ? EPERM : 0;
}

void programs_serve(struct programs *programs)
{
    struct seccomp_notif call = {0};
    if (ioctl(programs->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    int code = judge(programs, &call);
    struct seccomp_notif_resp answer = {
        .id = call.id, .error = -code, .flags = code ? 0 : (uint32_t)SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    (void)ioctl(programs->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void programs_finish(struct programs *programs)
{
    journal_drop(programs->journal, "exec", programs->unrecorded, programs->cause.text);
}
