#include "providers/library.h"

#include <dlfcn.h>
#include <string.h>

struct library library_open(const char *name)
{
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return (struct library){handle, handle};
}

void library_find(struct library *library, const char *name, void *slot)
{
    void *address = library->handle ? dlsym(library->handle, name) : NULL;
    memcpy(slot, &address, sizeof(address));
    library->whole = library->whole && address;
}
