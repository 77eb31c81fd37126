#include "common/print.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>

void command_print(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *safe = text_printable(text, strlen(text));
    puts(safe);
}

void command_print_json(const json_t *value)
{
    if (json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0)
        putchar('\n');
}
