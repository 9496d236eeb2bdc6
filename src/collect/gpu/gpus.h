/*
 * A node's cards. Each maker's are read by a helper process, which is asked a little before a sample, so that
 * the sample waits for nothing. With no cards there is no helper.
 */
#pragma once

#include "base/settings.h"
#include "collect/gpu/vendor.h"
#include "model/builder.h"

struct gpus;

/* Borrows the root. */
struct gpus *gpus_new(struct sysroot *root, const struct settings *settings);
void gpus_free(struct gpus *gpus);
/* For a driver that was not there before. */
void gpus_look_again(struct gpus *gpus);

bool gpus_exist(const struct gpus *gpus);
/* Whether they need to be told the descriptors that processes have of cards. */
bool gpus_read_processes(const struct gpus *gpus);
/* Takes over an array of struct card_descriptor. */
void gpus_set_descriptors(struct gpus *gpus, GArray *descriptors);

/* Asks and listens as is due, without waiting. Returns how long it may be until the next call. */
int64_t gpus_go_on(struct gpus *gpus, int64_t until_sample_ms);
/* For a sample that was not foreseen, or is the only one. */
void gpus_ask_and_wait(struct gpus *gpus, int64_t patience_ms);

/* Asks once, and says what was found or what went wrong. The caller frees it. */
char *gpus_try(struct gpus *gpus, int64_t patience_ms, bool *is_sound);

struct placed_card {
    struct card card; /* with whole as a place in the view */
    const struct gpu_vendor *vendor;
    int64_t index;   /* on the node; a slice has that of its card */
    int64_t span_ms; /* that its means are over; 0 if its figures are old */
};

/* The latest that is known of all cards. It lasts until the next call of any of these functions. */
struct gpu_view {
    GArray *cards;   /* struct placed_card */
    GArray *clients; /* struct card_client, of those with fresh figures */
    bool is_fresh;   /* some maker's report is new */
    bool is_whole;   /* and none is missing */
    bool is_settled; /* each has reported or failed at least once */
};

const struct gpu_view *gpus_take(struct gpus *gpus);
/* Whether a view that is not fresh only comes too soon after the last one. */
bool gpus_are_resting(const struct gpus *gpus);

/* Adds the keys of the card at a place in the view. */
void gpus_name_card(const struct gpu_view *view, guint place, struct record *record);
void gpus_describe(const struct gpu_view *view, int64_t now_ms, struct builder *builder);
/* Adds to a record of KIND_WATCH how often they have failed, and how. */
void gpus_describe_failures(const struct gpus *gpus, struct record *record);
