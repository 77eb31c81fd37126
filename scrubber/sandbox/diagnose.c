/* Why a sandbox could not be built on this machine, and what to do about it. */
#include "common/text.h"
#include "scrubber/sandbox/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool file_has(const char *path, const char *text)
{
    AUTO_BUF struct buf content = BUF(MIB);
    (void)read_file(AT_FDCWD, path, &content);
    return strstr(buf_text(&content), text);
}

static bool setting_is(const char *path, const char *line)
{
    AUTO_BUF struct buf content = BUF(KIB);
    return read_file(AT_FDCWD, path, &content) == 0 && text_equal(content.data, line);
}

static const char *likely_cause(int code)
{
    /* WSL2's kernel writes "microsoft". */
    if (file_has("/proc/sys/kernel/osrelease", "Microsoft"))
        return "this is WSL1, which has no namespaces; convert it with `wsl --set-version DISTRO 2`";
    if (code != EPERM && code != EACCES && code != ENOSPC && code != ENOSYS)
        return NULL;
    if (getenv("STINT_RUN"))
        return "this is inside a stint sandbox already; run the command directly";
    if (geteuid() != 0 && setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return "AppArmor restricts user namespaces here, as on Ubuntu 24.04; load stint's profile, as `./dev "
               "install` "
               "offers to, and leave the restriction on";
    if (setting_is("/proc/sys/user/max_user_namespaces", "0\n"))
        return "user namespaces are turned off; have root raise the sysctl user.max_user_namespaces";
    if (geteuid() != 0 && setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        return "user namespaces are turned off; have root set the sysctl kernel.unprivileged_userns_clone=1";
    if (code == ENOSPC)
        return "a limit on namespaces or mounts is reached; see the sysctls user.max_* and fs.mount-max";
    if (file_has("/proc/self/mountinfo", " /proc/sys ") ||
        file_has("/proc/self/mountinfo", " /proc/kcore ") ||
        (access("/.dockerenv", F_OK) == 0 && file_has("/proc/self/status", "Seccomp:\t2")))
        return "this container forbids it; start it with `--security-opt seccomp=unconfined --security-opt "
               "apparmor=unconfined --security-opt systempaths=unconfined`, and run stint as an ordinary "
               "user";
    return code == ENOSYS ? "stint needs Linux 5.15 or later" : NULL;
}

void sandbox_diagnose(int code, struct error *error)
{
    const char *cause = likely_cause(code);
    if (cause)
        error_set(error, "%s; %s", error->text, cause);
}
