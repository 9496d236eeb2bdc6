#include "base/suggestion.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Edits between two words, ignoring case, where swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 40
    };
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length > LONGEST || b_length > LONGEST)
        return SIZE_MAX;
    size_t cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replace = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
            cost[i][j] = MIN(replace, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
    size_t distance = edit_distance(suggestion->typed, known);
    bool near = distance <= (strlen(suggestion->typed) + 2) / 3 ||
                (strlen(suggestion->typed) >= 3 && g_str_has_prefix(known, suggestion->typed));
    if (near && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}

char *suggestion_text(const struct suggestion *suggestion, const char *prefix)
{
    if (!suggestion->nearest)
        return g_strdup("");
    return g_strdup_printf("; did you mean '%s%s'?", prefix, suggestion->nearest);
}
