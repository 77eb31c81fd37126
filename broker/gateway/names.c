#include "broker/gateway/names.h"

#include "common/json.h"

#include <stdlib.h>

#define FIRST_ADDRESS 0x7f800001U /* 127.128.0.1, far from those that people use. */

struct names {
    json_t *by_index;
    json_t *indexes;
};

struct names *names_new(void)
{
    struct names *names = xcalloc(1, sizeof(*names));
    names->by_index = json_array();
    names->indexes = json_object();
    return names;
}

void names_free(struct names *names)
{
    json_decref(names->by_index);
    json_decref(names->indexes);
    free(names);
}

int names_address(struct names *names, const char *name, struct in_addr *address)
{
    if (!json_object_get(names->indexes, name)) {
        size_t count = json_array_size(names->by_index);
        if (count == NAMES_MAX)
            return -1;
        json_object_set_new(names->indexes, name, json_integer((json_int_t)count));
        json_array_append_new(names->by_index, json_string(name));
    }
    address->s_addr = htonl(FIRST_ADDRESS + (uint32_t)json_number_at(names->indexes, name));
    return 0;
}

const char *names_find(const struct names *names, struct in_addr address)
{
    return json_string_value(json_array_get(names->by_index, ntohl(address.s_addr) - FIRST_ADDRESS));
}
