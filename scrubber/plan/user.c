/* Who is running this. */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a rootless container uid 0 is an ordinary user of the machine, and the kernel's own files are not its.
 */
static bool is_machine_root(void)
{
    struct stat st;
    return geteuid() == 0 && (stat("/proc/sys/kernel", &st) < 0 || st.st_uid == 0);
}

int plan_user(struct plan *plan, struct error *error)
{
    if (getuid() != geteuid() || getgid() != getegid())
        return fail(error, "stint must not be setuid or setgid; it needs no privilege");
    const struct passwd *account = getpwuid(getuid());
    const char *name = account ? account->pw_name : getenv("USER");
    bool usable = name && name[0] && !strchr(name, ':') && !text_has_control(name, strlen(name));
    plan->user = (struct user){
        .uid = getuid(),
        .gid = getgid(),
        .name = usable ? text_printable(name, strlen(name)) : xasprintf("uid%u", getuid()),
        .account_home =
            path_absolute(account && account->pw_dir[0] == '/' ? account->pw_dir : home_folder(), "/"),
        .shell = xstrdup(account && account->pw_shell[0] ? account->pw_shell : "/bin/sh"),
        .is_root = is_machine_root(),
    };
    plan->user.home = path_resolved(home_folder());
    if (text_equal(plan->user.home, "/"))
        return fail(error, "the home is /, which cannot be replaced by an empty one; set HOME to a folder");
    return 0;
}
