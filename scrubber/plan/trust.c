/* The certificate authorities that programs inside trust: the host's, network.ca_file, and for hosts
 * that the gateway judges the one that plan/authority.c adds at launch. */
#include "common/authority.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"
#include "scrubber/plan/written.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUNDLE_MAX (8 * MIB)
#define TOO_LARGE "is over %zu MiB; keep only the certificates that are needed"
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                             "/etc/ssl/cert.pem", NULL};

static const char *const variables[] = {
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "DENO_CERT",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "NIX_SSL_CERT_FILE",
    "CODEX_CA_CERTIFICATE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    NULL,
};

/* Certificates alone: such a file may hold a key too. Returns how many, or -1. */
static int add_certificates(struct buf *bundle, const char *path)
{
    AUTO_BUF struct buf text = BUF(BUNDLE_MAX);
    if (read_file(AT_FDCWD, path, &text) < 0)
        return -1;
    int count = 0;
    for (const char *at = buf_text(&text); (at = strstr(at, BEGIN)); at++) {
        const char *end = strstr(at + strlen(BEGIN), "-----");
        if (!end || !text_after(end, END))
            continue;
        buf_add(bundle, at, (size_t)(end - at) + strlen(END));
        buf_add_char(bundle, '\n');
        at = end;
        count++;
    }
    return count;
}

static char *system_bundle(void)
{
    struct stat st;
    STRV_EACH (path, system_bundles)
        if (access(path, R_OK) == 0 && stat(path, &st) == 0 && S_ISREG(st.st_mode))
            return path_resolved(path);
    return NULL;
}

/* The files of further roots that the user's own variables name. */
static json_t *named_bundles(const struct plan *plan, const char *system)
{
    json_t *files = json_array();
    STRV_EACH (name, variables) {
        const char *path = getenv(name);
        AUTO_FREE char *real = path && path[0] == '/' ? path_real(path) : NULL;
        if (real && !text_equal(real, system) && !json_list_has(files, real) &&
            !reached_through_written(path, plan->writable))
            json_list_add(files, real);
    }
    return files;
}

static bool judges_any_host(const struct plan *plan)
{
    JSON_EACH (entry, json_object_get(plan->network, "allow"))
        if (json_flag_at(entry, "read_only"))
            return true;
    return json_object_get(plan->network, "sites");
}

/* The gateway checks a judged host's certificate in the client's place, so it trusts what that would have. */
static void name_roots(struct plan *plan, json_t *files, const char *system)
{
    json_t *roots = json_list_made(plan->network, "roots");
    json_array_append(roots, json_object_get(plan->network, "ca_file"));
    json_array_extend(roots, files);
    if (system)
        json_list_add(roots, system);
}

int plan_trust(struct plan *plan, struct error *error)
{
    AUTO_FREE char *system = system_bundle();
    const char *ca_file = json_text_at(plan->network, "ca_file");
    json_auto_t *files = named_bundles(plan, system);
    if (judges_any_host(plan))
        name_roots(plan, files, system);
    else if (!ca_file && json_array_size(files) == 0)
        return 0;

    struct mount *mount =
        mounts_add(&plan->mounts, MOUNT_FILE, AUTHORITY_BUNDLE, NULL, 0, "trusted certificates");
    struct buf *bundle = &mount->content;
    int count = ca_file ? add_certificates(bundle, ca_file) : 1;
    if (count < 0 && errno == EFBIG)
        return fail(error, "network.ca_file %s " TOO_LARGE, ca_file, BUNDLE_MAX / MIB);
    if (count <= 0)
        return fail(error, "cannot use network.ca_file %s: %s; name a file of PEM certificates", ca_file,
                    count < 0 ? strerror(errno) : "it holds no certificate");
    JSON_EACH (file, files)
        if (add_certificates(bundle, json_string_value(file)) < 0 && errno == EFBIG)
            plan_notice(plan, "%s is not trusted inside, since it " TOO_LARGE, json_string_value(file),
                        BUNDLE_MAX / MIB);
    if (system)
        mount->fd = open(system, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    STRV_EACH (name, variables)
        plan_set_variable(plan, name, AUTHORITY_BUNDLE);
    /* For programs that heed no variable. */
    if (system)
        mounts_add(&plan->mounts, MOUNT_ALIAS, system, AUTHORITY_BUNDLE, MOUNT_OPTIONAL,
                   "trusted certificates");
    return 0;
}
