#include "broker/input.h"

#include "common/brief.h"
#include "common/error.h"

#include <sys/stat.h>

json_t *input_read(int fd, const char *starter)
{
    struct stat st;
    json_t *input = fstat(fd, &st) == 0 && S_ISREG(st.st_mode) ? json_read_fd(fd, BRIEF_MAX) : NULL;
    if (!input)
        say("this command is for `stint %s` to start; see `stint --help`", starter);
    return input;
}
