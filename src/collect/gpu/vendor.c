#include "collect/gpu/vendor.h"

#include "model/metric.h"

#include <math.h>

struct card card_blank(void)
{
    struct card card = {.whole = -1, .minor = UNKNOWN};
    for (int i = 0; i < CARD_FIGURES; i++)
        card.figures[i] = UNKNOWN;
    return card;
}

struct card_client *card_client_of(GArray *clients, int64_t card, int64_t pid)
{
    for (guint i = 0; i < clients->len; i++) {
        struct card_client *client = &g_array_index(clients, struct card_client, i);
        if (client->card == card && client->pid == pid)
            return client;
    }
    g_array_append_vals(clients, &(struct card_client){card, pid, UNKNOWN, UNKNOWN, false}, 1);
    return &g_array_index(clients, struct card_client, clients->len - 1);
}

int64_t mean_take(struct mean *mean, double scale)
{
    int64_t value = mean->count > 0 ? llround(fmin(mean->sum / (double)mean->count * scale, 1e18)) : UNKNOWN;
    *mean = (struct mean){0};
    return value;
}
