/* The part of the tree that every sandbox has: programs, a few settings, and private scratch folders. */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/plan/plan.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHY_SYSTEM "system folder"
#define WHY_PRIVATE "private to the run"
#define WHY_MADE "made for the run"

static const char *const system_folders[] = {"/usr",   "/bin",    "/sbin",      "/lib",       "/lib32",
                                             "/lib64", "/libx32", "/nix/store", "/gnu/store", NULL};

/* /etc also holds tokens, cluster logins and exported secrets under any name, so only these show. */
static const char *const settings[] = {
    "alternatives",
    "chromium",
    "chromium.d",
    "crypto-policies",
    "debian_version",
    "fonts",
    "fpc*.cfg",
    "groff",
    "ImageMagick-*",
    "inputrc",
    "java",
    "java-*",
    "ld-musl-*",
    "ld.so.cache",
    "localtime",
    "lsb-release",
    "manpath.config",
    "mime.types",
    "nanorc",
    "os-release",
    "perl",
    "php",
    "protocols",
    "python3.*",
    "R",
    "services",
    "sgml",
    "texmf",
    "timezone",
    "vim",
    "xml",
    NULL,
};
static const char *const deeper_settings[] = {
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/java",
    "/etc/ca-certificates/extracted",
    "/etc/maven/m2.conf",
    "/etc/maven/logging",
    NULL,
};

/* A link into what shows already stays a link. Otherwise its target shows in its place. */
static void show(struct plan *plan, const char *path)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return;
    AUTO_FREE char *real = path_real(path);
    if (real && mounts_show(&plan->mounts, real))
        mounts_add(&plan->mounts, MOUNT_LINK, path, real, 0, WHY_SYSTEM);
    else if (real && !path_below(real, plan->user.home))
        mounts_add(&plan->mounts, MOUNT_BIND, path, real, MOUNT_OPTIONAL, WHY_SYSTEM);
}

static void show_system(struct plan *plan)
{
    STRV_EACH (path, system_folders)
        show(plan, path);
    STRV_EACH (path, deeper_settings)
        show(plan, path);
    AUTO_LISTING DIR *etc = open_listing(AT_FDCWD, "/etc");
    for (const struct dirent *entry = NULL; (entry = next_entry(etc));) {
        AUTO_FREE char *path =
            text_matches_any(entry->d_name, settings) ? path_join("/etc", entry->d_name) : NULL;
        if (path)
            show(plan, path);
    }
}

static struct buf *generate(struct plan *plan, const char *path)
{
    return &mounts_add(&plan->mounts, MOUNT_FILE, path, NULL, 0, WHY_MADE)->content;
}

static void generate_settings(struct plan *plan)
{
    const struct user *user = &plan->user;
    char host[HOST_NAME_MAX + 1] = "localhost";
    (void)gethostname(host, sizeof(host) - 1);
    buf_printf(generate(plan, "/etc/passwd"),
               "%s:x:%u:%u:%s:%s:%s\nroot:x:0:0:root:/root:/bin/sh\n"
               "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
               user->name, user->uid, user->gid, user->name, user->home, user->shell);
    buf_printf(generate(plan, "/etc/group"), "%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", user->name,
               user->gid);
    buf_printf(generate(plan, "/etc/hostname"), "%s\n", host);
    buf_printf(generate(plan, "/etc/hosts"), "127.0.0.1 localhost %s\n::1 localhost\n", host);
    buf_add_text(generate(plan, "/etc/resolv.conf"), "nameserver 127.0.0.53\n");
    buf_add_text(generate(plan, "/etc/nsswitch.conf"), "passwd: files\ngroup: files\nhosts: files dns\n");
    mounts_add(&plan->mounts, MOUNT_LINK, "/etc/mtab", "/proc/self/mounts", 0, WHY_MADE);
}

static void add_devices(struct mounts *mounts)
{
    static const char *const devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                          "/dev/urandom", "/dev/tty",  NULL};
    static const char *const links[][2] = {
        {"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"}, {"/dev/stdin", "fd/0"},
        {"/dev/stdout", "fd/1"},   {"/dev/stderr", "fd/2"},
    };
    STRV_EACH (path, devices)
        mounts_add(mounts, MOUNT_BIND, path, path, MOUNT_DEVICE, "device");
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        mounts_add(mounts, MOUNT_LINK, links[i][0], links[i][1], 0, "device");
    mounts_add(mounts, MOUNT_KERNEL, "/dev/pts", "devpts", MOUNT_WRITABLE | MOUNT_DEVICE, WHY_PRIVATE);
    mounts_add(mounts, MOUNT_KERNEL, "/proc", "proc", MOUNT_WRITABLE, WHY_PRIVATE);
    /* Containers often forbid a new sysfs, and programs manage without. */
    mounts_add(mounts, MOUNT_KERNEL, "/sys", "sysfs", MOUNT_OPTIONAL, WHY_SYSTEM);
}

static void add_scratch(struct plan *plan)
{
    static const char *const shared[] = {"/tmp", "/var/tmp", "/dev/shm", NULL};
    STRV_EACH (path, shared)
        mounts_add(&plan->mounts, MOUNT_TMPFS, path, NULL, MOUNT_WRITABLE, WHY_PRIVATE)->mode = 01777;
    mounts_add(&plan->mounts, MOUNT_TMPFS, "/run", NULL, MOUNT_WRITABLE, WHY_PRIVATE);
    mounts_add(&plan->mounts, MOUNT_LINK, "/var/run", "/run", 0, WHY_PRIVATE);
    AUTO_FREE char *runtime = xasprintf("/run/user/%u", plan->user.uid);
    mounts_add(&plan->mounts, MOUNT_FOLDER, runtime, NULL, 0, WHY_PRIVATE)->mode = 0700;
    plan_set_variable(plan, "XDG_RUNTIME_DIR", runtime);
    mounts_add(&plan->mounts, MOUNT_TMPFS, plan->user.home, NULL, MOUNT_WRITABLE, "an empty home")->mode =
        0700;
}

static int add_programs(struct plan *plan, struct error *error)
{
    const struct {
        const char *name;
        char **path;
    } programs[] = {
        {"stint-init", &plan->init_path},
        {"git-credential-stint", &plan->helper_path},
        {"stint-broker", &plan->broker_path},
        {"stint-gateway", &plan->gateway_path},
    };
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        *programs[i].path = program_path(programs[i].name, error);
        if (!*programs[i].path)
            return -1;
    }
    mounts_add(&plan->mounts, MOUNT_BIND, INSIDE_BIN "/git-credential-stint", plan->helper_path, 0,
               "stint's helper");
    mounts_add(&plan->mounts, MOUNT_BIND, INSIDE_INIT, plan->init_path, 0, "stint's init");
    return 0;
}

int plan_system(struct plan *plan, struct error *error)
{
    show_system(plan);
    generate_settings(plan);
    add_devices(&plan->mounts);
    add_scratch(plan);
    return add_programs(plan, error);
}
