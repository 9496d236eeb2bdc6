/* Finds the known word that a misspelt one was meant to be. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *nearest;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *known);
/* "; did you mean 'PREFIXword'?", or "" if no word was near. The caller frees it. */
char *suggestion_text(const struct suggestion *suggestion, const char *prefix);
