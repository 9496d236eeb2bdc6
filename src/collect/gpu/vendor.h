/* What a maker of cards must offer. A new one is a file here and an entry in gpus.c. */
#pragma once

#include "collect/sysroot.h"

#define CARD_TEXT_BYTES 96

/* Means are over the time since the report before. */
enum card_figure {
    CARD_BUSY_PCT_MICRO, /* mean */
    CARD_SM_PCT_MICRO,   /* mean, as are the next five */
    CARD_TENSOR_PCT_MICRO,
    CARD_DOUBLE_PCT_MICRO,
    CARD_PCIE_SENT_KIB_S,
    CARD_PCIE_RECEIVED_KIB_S,
    CARD_POWER_MW,
    CARD_ENERGY_MJ, /* since the report before */
    CARD_USED_KIB,
    CARD_TEMPERATURE_C,
    CARD_CLOCK_MHZ,
    CARD_MEMORY_CLOCK_MHZ,
    CARD_FAN_PCT,
    CARD_POWER_LIMIT_MW,
    CARD_TOTAL_KIB,
    CARD_MAX_CLOCK_MHZ,
    CARD_MAX_MEMORY_CLOCK_MHZ,
    CARD_FIGURES,
};

/* A card, or a slice of one. Any figure may be UNKNOWN, and any text empty. */
struct card {
    char uuid[CARD_TEXT_BYTES];
    char model[CARD_TEXT_BYTES];
    char architecture[CARD_TEXT_BYTES];
    char bus_address[CARD_TEXT_BYTES];
    char driver[CARD_TEXT_BYTES];
    char firmware[CARD_TEXT_BYTES];
    int64_t whole; /* of a slice, the place of its card in the report, which is earlier; otherwise -1 */
    int64_t minor; /* of its device file; may be UNKNOWN */
    int64_t has_sm_figures;
    int64_t is_failing;
    int64_t hides_clients;
    int64_t figures[CARD_FIGURES];
};

/* A process that is on a card, or has been since the report before. */
struct card_client {
    int64_t card; /* its place in the report */
    int64_t pid;  /* as the driver knows it */
    int64_t kib;  /* may be UNKNOWN */
    int64_t work; /* UNKNOWN if the driver does not say */
    int64_t is_present;
};

struct gpu_report {
    GArray *cards;
    GArray *clients;
};

/* A descriptor of a card that some process has open. */
struct card_descriptor {
    int32_t pid, fd;
};

struct card_descriptors {
    const struct card_descriptor *all;
    size_t count;
};

struct gpu_vendor {
    const char *manufacturer;

    /*
     * It is told their descriptors, and keeps our privilege to look at them. It then knows only some clients,
     * and their work is in millionths of a percent. Otherwise work is in any unit that a card's clients
     * share.
     */
    bool reads_processes;
    int64_t poll_ms;
    /* Must be quick and safe. library is that of the settings, or "". */
    bool (*is_present)(struct sysroot *root, const char *library);
    /* The rest run in a helper process, which ends without closing anything. */
    void *(*open)(struct sysroot *root, const char *library, GError **error);
    /* Takes in what the driver would soon forget. */
    void (*poll)(void *state);
    void (*report)(void *state, struct card_descriptors descriptors, struct gpu_report *report);
};

extern const struct gpu_vendor gpu_nvidia, gpu_amd, gpu_intel;

struct card card_blank(void);
/* Finds or adds one. */
struct card_client *card_client_of(GArray *clients, int64_t card, int64_t pid);

struct mean {
    double sum;
    int64_t count;
};

static inline void mean_add(struct mean *mean, double value)
{
    mean->sum += value;
    mean->count++;
}

/* Times a scale, or UNKNOWN. Begins anew. */
int64_t mean_take(struct mean *mean, double scale);
