#include "common/authority.h"

#include "common/text.h"

#include <time.h>
#include <unistd.h>

json_t *authority_current(int folder)
{
    json_auto_t *record = json_read_file(folder, AUTHORITY_CURRENT, 64 * KIB);
    const char *id = json_text_or(record, "id", "");
    AUTO_FREE char *key = xasprintf("%s.pem", id);
    int64_t made = json_number_at(record, "made");
    bool usable = text_made_of(id, TEXT_ALNUM) && json_text_at(record, "certificate") &&
                  made < time(NULL) + AUTHORITY_DAY_S && made > time(NULL) - AUTHORITY_RENEW_S &&
                  faccessat(folder, key, F_OK, 0) == 0;
    return usable ? TAKE(record) : NULL;
}
