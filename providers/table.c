/* The table of types, in two columns. The build defines PROVIDER_TYPES from types/meson.build. */
#include "common/policy/kind.h"
#include "providers/provider.h"

#ifdef PROVIDER_KEYS

#define ROW(name) extern const struct provider_kind name##_kind;
PROVIDER_TYPES
#undef ROW

#define ROW(name) &name##_kind,
const struct provider_kind *const provider_kinds[] = {PROVIDER_TYPES NULL};

#else /* The calls. */

#define ROW(name) extern const struct provider_ops name##_ops;
PROVIDER_TYPES
#undef ROW

#define ROW(name) &name##_ops,
const struct provider_ops *const provider_calls[] = {PROVIDER_TYPES NULL};

#endif
