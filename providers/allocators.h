/* Has OpenSSL allocate as stint does: what it frees is erased, and running out of memory ends the process. */
#pragma once

/* Call it before any other use of OpenSSL. */
void openssl_use_allocators(void);
