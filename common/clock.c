#include "common/clock.h"

#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DURATION_MAX (INT64_C(366) * 86400)
#define STEP_LEAST_S 2

static const struct {
    char letter;
    int64_t seconds;
} units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

static int64_t read_ms(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * MS_PER_S + now.tv_nsec / 1000000;
}

int64_t clock_elapsed_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

int64_t clock_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

int64_t clock_setting_ms(void)
{
    return clock_wall_ms() - clock_elapsed_ms();
}

int64_t clock_step_s(int64_t setting_ms)
{
    int64_t step = (clock_setting_ms() - setting_ms) / MS_PER_S;
    return imaxabs(step) < STEP_LEAST_S ? 0 : step;
}

struct clock_text clock_format(time_t when)
{
    struct clock_text out = {{0}};
    struct tm parts;
    if (gmtime_r(&when, &parts))
        (void)strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

int clock_parse(const char *text, time_t *when)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest && rest[0] == '.')
        rest += 1 + strspn(rest + 1, TEXT_DIGITS);
    rest = rest ? strptime(rest, "%z", &parts) : NULL;
    if (!rest || rest[0] != '\0')
        return -1;
    long offset = parts.tm_gmtoff;
    *when = timegm(&parts) - offset;
    return 0;
}

int duration_parse(const char *text, int64_t *seconds)
{
    uint64_t count = 0;
    if (text_to_number(text, DURATION_MAX, &count) == 0) {
        *seconds = (int64_t)count;
        return 0;
    }

    int64_t total = 0;
    const char *at = text;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        char digits[10];
        size_t len = strspn(at, TEXT_DIGITS);
        if (at[len] != units[i].letter)
            continue;
        if (text_copy(digits, sizeof(digits), at, len) < 0 ||
            text_to_number(digits, DURATION_MAX, &count) < 0)
            return -1;
        total += (int64_t)count * units[i].seconds;
        at += len + 1 + strspn(at + len + 1, " ");
    }
    if (at == text || at[0] != '\0' || total > DURATION_MAX)
        return -1;
    *seconds = total;
    return 0;
}

struct clock_text duration_format(int64_t seconds)
{
    struct clock_text out = {"0s"};
    size_t len = 0;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (seconds < units[i].seconds)
            continue;
        len += (size_t)snprintf(out.text + len, sizeof(out.text) - len, "%" PRId64 "%c",
                                seconds / units[i].seconds, units[i].letter);
        seconds %= units[i].seconds;
    }
    return out;
}
