#include "common/error.h"

#include "common/io.h"
#include "common/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void error_set(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    (void)snprintf(error->text, sizeof(error->text), "%s", text);
}

void error_set_errno(struct error *error, const char *format, ...)
{
    int saved = errno;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    error_set(error, "%s: %s", text, strerror(saved));
    errno = saved;
}

static atomic_bool over_line;

void say_over_line(bool on)
{
    over_line = on;
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *safe = text_printable(text, strlen(text));
    AUTO_FREE char *line = xasprintf("%sstint: %s\n", over_line ? ERASE_SIGN : "", safe);
    (void)write_all(STDERR_FILENO, line, strlen(line));
}
