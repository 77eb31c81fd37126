/* For the programs that compile seccomp filters at build time. */
#pragma once

#include <linux/filter.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints the filter as a C array, and releases it. `complete` is whether all of its rules were added. */
static inline int filter_print(const char *name, scmp_filter_ctx filter, bool complete)
{
    FILE *program = complete ? tmpfile() : NULL;
    if (!program || seccomp_export_bpf(filter, fileno(program)) < 0 || fseek(program, 0, SEEK_SET) < 0) {
        (void)fputs("cannot compile the seccomp filter\n", stderr);
        return -1;
    }
    seccomp_release(filter);

    printf("static const struct sock_filter %s[] = {\n", name);
    for (struct sock_filter step; fread(&step, sizeof(step), 1, program) == 1;)
        printf("    {%u, %u, %u, %uU},\n", step.code, step.jt, step.jf, step.k);
    puts("};");
    return fclose(program) == 0 && fflush(stdout) == 0 ? 0 : -1;
}
