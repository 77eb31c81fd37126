#include "broker/gateway/confine.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Made by confine_source.c. */
#include "confine_program.h"

static int drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return (int)syscall(SYS_capset, &header, none);
}

int confine(struct error *error)
{
    if (drop_capabilities() < 0 || forbid_inspection() < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot give up its privileges");

    struct sock_fprog filter = {.len = ARRAY_SIZE(confine_program),
                                .filter = (struct sock_filter *)confine_program};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0
               ? 0
               : fail_errno(error, "cannot load its seccomp filter");
}
