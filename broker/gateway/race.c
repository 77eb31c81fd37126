#include "broker/gateway/race.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEAD_START_MS 200

struct race {
    struct addresses addresses;
    uint16_t port;
    struct event *attempts[2 * RACE_FAMILY_MAX];
    size_t started;
    size_t failed;
    int failure;
    struct event *next;
    raced_fn *done;
    void *context;
};

static int family_of(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6;
}

void addresses_add(struct addresses *addresses, const struct in6_addr *address)
{
    struct in6_addr *list = addresses->list;
    size_t kin = 0;
    for (size_t i = 0; i < addresses->count; i++)
        kin += family_of(&list[i]) == family_of(address);
    if (kin == RACE_FAMILY_MAX)
        return;

    size_t turn = 2 * kin + (addresses->count > 0 && family_of(&list[0]) != family_of(address));
    size_t at = turn < addresses->count ? turn : addresses->count;
    memmove(list + at + 1, list + at, (addresses->count++ - at) * sizeof(*list));
    list[at] = *address;
}

/* Ends an attempt, and gives its socket. */
static int withdraw(struct event **attempt)
{
    int fd = event_get_fd(*attempt);
    event_free(TAKE(*attempt));
    return fd;
}

static void finish(struct race *race, int fd)
{
    race->done(race->context, fd, race->failure);
    race_cancel(&race);
}

static void note_failure(struct race *race, int failure)
{
    /* A refusal says more than that the other family has no route. */
    if (race->failure != ECONNREFUSED)
        race->failure = failure;
    if (++race->failed == race->addresses.count)
        finish(race, -1);
    else
        event_active(race->next, EV_TIMEOUT, 0);
}

static void on_outcome(int fd, UNUSED short what, void *context)
{
    struct race *race = context;
    for (size_t i = 0; i < race->started; i++)
        if (race->attempts[i] && event_get_fd(race->attempts[i]) == fd)
            (void)withdraw(&race->attempts[i]);

    int failure = socket_outcome(fd);
    if (failure == 0) {
        finish(race, fd);
        return;
    }
    close(fd);
    note_failure(race, failure);
}

static void on_next(UNUSED int unused, UNUSED short what, void *context)
{
    struct race *race = context;
    if (race->started == race->addresses.count)
        return;

    size_t index = race->started++;
    const struct in6_addr *address = &race->addresses.list[index];
    AUTO_CLOSE int fd = socket(family_of(address), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || socket_connect(fd, address, race->port) < 0) {
        note_failure(race, errno);
        return;
    }
    race->attempts[index] = event_new(event_get_base(race->next), take_fd(&fd), EV_WRITE, on_outcome, race);
    event_add(race->attempts[index], NULL);
    timer_start(race->next, HEAD_START_MS);
}

struct race *race_start(struct event_base *events, const struct addresses *addresses, uint16_t port,
                        raced_fn *done, void *context)
{
    struct race *race = xcalloc(1, sizeof(*race));
    *race = (struct race){.addresses = *addresses, .port = port, .done = done, .context = context};
    race->next = evtimer_new(events, on_next, race);
    event_active(race->next, EV_TIMEOUT, 0);
    return race;
}

void race_cancel(struct race **race)
{
    if (!*race)
        return;
    for (size_t i = 0; i < (*race)->started; i++)
        if ((*race)->attempts[i])
            close(withdraw(&(*race)->attempts[i]));
    event_free((*race)->next);
    free(TAKE(*race));
}
