#include "broker/gateway/meter.h"

#include "broker/gateway/record.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <string.h>

#define OTHERS "(others)"

/* Not in `struct gateway`, which the code that closes a conn does not know. */
static json_t *totals;
static json_t **by_fd;
static size_t fd_count;

void meter_open(int fd, const char *target)
{
    if ((size_t)fd >= fd_count) {
        size_t count = 2 * (size_t)fd + 1;
        by_fd = xreallocarray(by_fd, count, sizeof(json_t *));
        memset(by_fd + fd_count, 0, (count - fd_count) * sizeof(json_t *));
        fd_count = count;
    }
    totals = totals ? totals : json_object();
    if (!json_object_get(totals, target) && json_object_size(totals) >= RECORD_EGRESS_MAX)
        target = OTHERS;
    by_fd[fd] = json_object_made(totals, target);
    json_object_set_new(by_fd[fd], "target", json_string(target));
    json_number_add(by_fd[fd], "connections", 1);
}

void meter_close(int fd)
{
    json_t *total = fd >= 0 && (size_t)fd < fd_count ? TAKE(by_fd[fd]) : NULL;
    struct tcp_info info = {0};
    if (!total || getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0)
        return;
    /* What is still queued goes out after the close. */
    json_number_add(total, "bytes_sent",
                    (int64_t)(info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes));
    json_number_add(total, "bytes_received", (int64_t)info.tcpi_bytes_received);
}

json_t *meter_totals(void)
{
    for (size_t fd = 0; fd < fd_count; fd++)
        meter_close((int)fd);
    json_t *list = json_array();
    const char *target = NULL;
    json_t *total = NULL;
    json_object_foreach (totals, target, total)
        json_array_append(list, total);
    return list;
}
