/* Stands in for pkcs11.c in a build without p11-kit's headers. */
#include "providers/pkcs11.h"

#define MISSING                                                                                              \
    "this stint was built without PKCS#11; build it with -Dpkcs11=enabled, or keep the key elsewhere"

int pkcs11_sign(UNUSED const char *reference, UNUSED enum padding padding, UNUSED const struct buf *message,
                UNUSED struct buf *signature, struct error *error)
{
    return fail(error, MISSING);
}

int pkcs11_public(UNUSED const char *reference, UNUSED struct buf *modulus, UNUSED struct buf *exponent,
                  struct error *error)
{
    return fail(error, MISSING);
}
