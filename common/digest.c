/* The EVP calls would link most of libcrypto and start its providers, which costs more than a whole launch.
 */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "common/digest.h"

#include "common/text.h"

#include <openssl/sha.h>
#include <string.h>

struct digest digest_of(const void *bytes, size_t len)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, bytes, len);
    SHA256_Final(sum, &state);
    explicit_bzero(&state, sizeof(state));

    struct digest digest;
    text_hex(sum, sizeof(sum), digest.hex);
    return digest;
}

struct digest digest_of_text(const char *text)
{
    return digest_of(text, strlen(text));
}

void digest_for_git(const void *bytes, size_t len, unsigned char *sum, size_t sum_len)
{
    if (sum_len == SHA_DIGEST_LENGTH) {
        SHA_CTX state;
        SHA1_Init(&state);
        SHA1_Update(&state, bytes, len);
        SHA1_Final(sum, &state);
    } else {
        SHA256_CTX state;
        SHA256_Init(&state);
        SHA256_Update(&state, bytes, len);
        SHA256_Final(sum, &state);
    }
}
