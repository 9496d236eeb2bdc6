/* What the cards of the kernel's own drivers have in common: sysfs, hwmon, and their clients' fdinfo. */
#pragma once

#include "collect/gpu/vendor.h"

struct drm_card {
    char *directory; /* of its device, below the sysroot */
    char *hwmon;     /* may be NULL */
    struct card fixed;
    struct mean busy_pct, power_mw;
    int64_t energy_uj;
};

struct drm {
    struct sysroot *root;
    GArray *cards;       /* in the order of their addresses */
    GHashTable *engines; /* each client's counters at the report before */
    int64_t reported_ms;
};

/* The drivers' names are separated by spaces. */
bool drm_is_present(struct sysroot *root, const char *drivers);
struct drm *drm_open(struct sysroot *root, const char *drivers);

/* A file's number over a divisor, or UNKNOWN. The directory may be NULL. */
int64_t drm_number(const struct drm *drm, const char *directory, const char *name, int64_t divisor);
void drm_text(const struct drm *drm, const char *directory, const char *name, char text[CARD_TEXT_BYTES]);

/* Adds the cards, in their order, and their clients. A client's work is in millionths of a percent of its
 * card. */
void drm_report(struct drm *drm, struct card_descriptors descriptors, struct gpu_report *report);
