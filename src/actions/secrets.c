#include "actions/secrets.h"

#include <sodium.h>
#include <string.h>

#define TOKEN_BYTES 32

char *token_make(void)
{
    uint8_t bytes[TOKEN_BYTES];
    char digits[2 * TOKEN_BYTES + 1];
    if (sodium_init() < 0)
        g_error("there is no source of random numbers");
    randombytes_buf(bytes, sizeof bytes);
    return g_strconcat(TOKEN_PREFIX, sodium_bin2hex(digits, sizeof digits, bytes, sizeof bytes), NULL);
}

char *token_digest(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

char *password_hash(const char *password, GError **error)
{
    char hash[crypto_pwhash_STRBYTES];
    if (sodium_init() >= 0 &&
        crypto_pwhash_str(hash, password, strlen(password), crypto_pwhash_OPSLIMIT_INTERACTIVE,
                          crypto_pwhash_MEMLIMIT_INTERACTIVE) == 0)
        return g_strdup(hash);
    (void)fail(error, "there is too little memory to hash a password");
    return NULL;
}

bool password_matches(const char *hash, const char *password)
{
    return sodium_init() >= 0 && crypto_pwhash_str_verify(hash, password, strlen(password)) == 0;
}
