/* syslog, as syslog(3) writes to it, and the journal's native protocol. */
#include "broker/log/sinks.h"

#include "common/clock.h"
#include "common/listen.h"
#include "common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <syslog.h>
#include <unistd.h>

#define SEND_TIMEOUT_S 5
/* rsyslog cuts a message at 8,096 bytes, and a datagram holds about 200 KiB. */
#define SYSLOG_TEXT_MAX 7900
#define JOURNAL_TEXT_MAX (64 * KIB)

static bool is_journal(const json_t *destination)
{
    return text_equal(json_text_at(destination, "type"), "journal");
}

int system_log_open(const json_t *destination, struct error *error)
{
    const char *path = json_text_at(destination, "socket");
    int fd = connect_unix(SOCK_DGRAM, path, SEND_TIMEOUT_S);
    if (fd < 0 && errno == EPROTOTYPE && !is_journal(destination))
        fd = connect_unix(SOCK_STREAM, path, SEND_TIMEOUT_S);
    return fd < 0 ? fail(error, "%s; start it, or correct its socket in audit.forward", strerror(errno)) : fd;
}

static int severity_of(const json_t *record)
{
    static const char *const notable[] = {"deny", "approval", "dropped", "lost", NULL};
    return text_in(json_text_at(record, "event"), notable) ? LOG_NOTICE : LOG_INFO;
}

static char *journal_message(const json_t *record, const char *text)
{
    json_auto_t *run = json_printable(json_text_at(record, "run"));
    json_auto_t *event = json_printable(json_text_at(record, "event"));
    return xasprintf("SYSLOG_IDENTIFIER=stint\nSYSLOG_FACILITY=%d\nPRIORITY=%d\nSTINT_SEQ=%" PRId64
                     "\nSTINT_RUN=%.64s\nSTINT_EVENT=%.64s\nMESSAGE=%s\n",
                     LOG_FAC(LOG_AUTHPRIV), severity_of(record), json_number_at(record, "seq"),
                     json_string_value(run), json_string_value(event), text);
}

/* The newline ends a message on a stream, and is dropped from a datagram. */
static char *syslog_message(const json_t *record, const char *text)
{
    char stamp[32] = "";
    struct tm parts;
    if (localtime_r(&(time_t){time(NULL)}, &parts))
        (void)strftime(stamp, sizeof(stamp), "%b %e %H:%M:%S", &parts);
    return xasprintf("<%d>%s stint: %s\n", LOG_AUTHPRIV | severity_of(record), stamp, text);
}

static int send_text(const json_t *destination, int fd, const json_t *record, const char *text,
                     struct error *error)
{
    AUTO_FREE char *message =
        is_journal(destination) ? journal_message(record, text) : syslog_message(record, text);
    ssize_t sent = TEMP_FAILURE_RETRY(send(fd, message, strlen(message), MSG_NOSIGNAL));
    if (sent == (ssize_t)strlen(message))
        return 0;
    return sent >= 0 || errno == EAGAIN ? fail(error, "it has stopped reading; restart it")
                                        : fail_errno(error, "cannot send");
}

static size_t boundary(const char *line, size_t len, size_t at)
{
    return at < len ? text_character_start(line, at) : len;
}

int system_log_send(const json_t *destination, int fd, const json_t *record, const char *line,
                    struct error *error)
{
    size_t len = strlen(line);
    size_t room = is_journal(destination) ? JOURNAL_TEXT_MAX : SYSLOG_TEXT_MAX;
    if (len <= room)
        return send_text(destination, fd, record, line, error);

    size_t count = (len + room - 1) / room;
    for (size_t i = 0; i < count; i++) {
        size_t start = boundary(line, len, i * room);
        /* In brackets, since a receiver drops blanks at the end. */
        AUTO_FREE char *part =
            xasprintf("record %" PRId64 " part %zu/%zu [%.*s]", json_number_at(record, "seq"), i + 1, count,
                      (int)(boundary(line, len, (i + 1) * room) - start), line + start);
        if (send_text(destination, fd, record, part, error) < 0)
            return -1;
    }
    return 0;
}
