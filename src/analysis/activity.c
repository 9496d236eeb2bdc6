#include "analysis/activity.h"

#include "analysis/timeline.h"
#include "model/summary_codec.h"

const enum level activity_levels[ACTIVITY_LEVELS] = {LEVEL_CPU_PCT, LEVEL_RESIDENT_KIB, LEVEL_GPU_PCT,
                                                     LEVEL_GPU_KIB};

static struct activity activity_new(void)
{
    return (struct activity){g_array_new(FALSE, FALSE, sizeof(struct stretch)),
                             g_array_new(FALSE, FALSE, sizeof(struct activity_slot))};
}

void activity_clear(struct activity *activity)
{
    g_clear_pointer(&activity->stretches, g_array_unref);
    g_clear_pointer(&activity->slots, g_array_unref);
}

static void add_slot(GArray *slots, const struct activity_slot *part, int64_t slot_ms)
{
    int64_t time_ms = time_floor(part->time_ms, slot_ms);
    if (slots->len == 0 || g_array_index(slots, struct activity_slot, slots->len - 1).time_ms != time_ms)
        g_array_append_vals(slots, &(struct activity_slot){.time_ms = time_ms}, 1);
    struct activity_slot *slot = &g_array_index(slots, struct activity_slot, slots->len - 1);
    slot->covered_ms += part->covered_ms;
    for (int i = 0; i < ACTIVITY_LEVELS; i++) {
        slot->mean[i] += (part->mean[i] - slot->mean[i]) * part->covered_ms / fmax(1, slot->covered_ms);
        slot->peak[i] = fmax(slot->peak[i], part->peak[i]);
    }
}

struct spreading {
    GArray *slots;
    int64_t slot_ms, longest_gap_ms;
    int64_t covered_until_ms;
    struct activity_slot latest;
};

static void cover(struct spreading *spreading, int64_t until_ms)
{
    struct activity_slot *part = &spreading->latest;
    while ((part->time_ms = spreading->covered_until_ms) < until_ms) {
        spreading->covered_until_ms =
            MIN(until_ms, time_floor(part->time_ms, spreading->slot_ms) + spreading->slot_ms);
        part->covered_ms = (double)(spreading->covered_until_ms - part->time_ms);
        add_slot(spreading->slots, part, spreading->slot_ms);
    }
}

/* A sample stands for all the time since the one before, unless the node was down in between. */
static void add_point(void *context, const struct point *point)
{
    struct spreading *spreading = context;
    if (point->time_ms - spreading->covered_until_ms > spreading->longest_gap_ms)
        spreading->covered_until_ms =
            MAX(spreading->covered_until_ms, point->time_ms - (point->is_instant ? 1 : point->span_ms));
    for (int i = 0; i < ACTIVITY_LEVELS; i++)
        spreading->latest.mean[i] = spreading->latest.peak[i] = point->level[activity_levels[i]];
    cover(spreading, point->time_ms);
}

struct activity activity_of_day(const GPtrArray *tracks, int64_t slot_ms, int64_t until_ms)
{
    struct activity activity = activity_new();
    stretches_add_day(activity.stretches, tracks, &(struct sampling){0});
    struct timeline timeline = {0};
    int64_t day_ms = 0;
    for (guint t = 0; t < tracks->len; t++) {
        const GArray *points = ((const struct track *)tracks->pdata[t])->points;
        /* The timeline changes what it is given. */
        g_autoptr(GArray) copy = g_array_append_vals(
            g_array_sized_new(FALSE, FALSE, sizeof(struct point), points->len), points->data, points->len);
        day_ms = time_floor(g_array_index(points, struct point, 0).time_ms, DAY_MS);
        timeline_add(&timeline, copy);
    }
    struct spreading spreading = {
        activity.slots,
        slot_ms,
        activity.stretches->len > 0 ? g_array_index(activity.stretches, struct stretch, 0).longest_gap_ms : 0,
        day_ms,
        {0}};
    timeline_flush(&timeline, INT64_MAX, add_point, &spreading);
    until_ms = MIN(until_ms, day_ms + DAY_MS);
    if (until_ms - spreading.covered_until_ms <= spreading.longest_gap_ms)
        cover(&spreading, until_ms);
    return activity;
}

struct activity activity_part(const struct activity *activity, struct window window, int64_t slot_ms)
{
    struct activity part = activity_new();
    for (guint i = 0; i < activity->stretches->len; i++) {
        struct stretch stretch = g_array_index(activity->stretches, struct stretch, i);
        stretch.time =
            (struct window){MAX(stretch.time.from_ms, window.from_ms), MIN(stretch.time.to_ms, window.to_ms)};
        if (stretch.time.from_ms <= stretch.time.to_ms)
            g_array_append_val(part.stretches, stretch);
    }
    for (guint i = 0; i < activity->slots->len; i++) {
        const struct activity_slot *slot = &g_array_index(activity->slots, struct activity_slot, i);
        if (slot->time_ms >= time_floor(window.from_ms, slot_ms) && slot->time_ms <= window.to_ms)
            add_slot(part.slots, slot, slot_ms);
    }
    return part;
}

/* The figures of a slot. Only those that differ from the slot before are stored. What changes most often is
 * first, so that the bits which name them take one byte. */
enum coded {
    CODED_MEANS = 0,
    CODED_STEP = CODED_MEANS + ACTIVITY_LEVELS,
    CODED_COVERED,
    CODED_PEAKS,
    CODED_COUNT = CODED_PEAKS + ACTIVITY_LEVELS,
};

static const double quanta[CODED_COUNT] = {
    [CODED_MEANS] = 5, 32 * 1024, 5, 32 * 1024, [CODED_PEAKS] = 25, 256 * 1024, 5, 256 * 1024};

static int64_t quantised(double level, int index)
{
    return llround(fmin(fmax(level / quanta[index], 0), 1e15));
}

void activity_put(GByteArray *out, const struct activity *activity, int64_t day_ms)
{
    wire_put_varint(out, activity->stretches->len);
    for (guint i = 0; i < activity->stretches->len; i++) {
        const struct stretch *stretch = &g_array_index(activity->stretches, struct stretch, i);
        wire_put_varint(out, (uint64_t)(stretch->time.from_ms - day_ms));
        wire_put_varint(out, (uint64_t)(stretch->time.to_ms - stretch->time.from_ms));
        wire_put_varint(out, (uint64_t)stretch->longest_gap_ms << 1 | stretch->gpus_fail);
    }
    int64_t before[CODED_COUNT] = {0}, time_ms = day_ms;
    for (guint s = 0; s < activity->slots->len; s++) {
        const struct activity_slot *slot = &g_array_index(activity->slots, struct activity_slot, s);
        int64_t coded[CODED_COUNT] = {[CODED_STEP] = (slot->time_ms - time_ms) / SECOND_MS,
                                      [CODED_COVERED] = (int64_t)ceil(slot->covered_ms / SECOND_MS)};
        for (int i = 0; i < ACTIVITY_LEVELS; i++) {
            coded[CODED_MEANS + i] = quantised(slot->mean[i], CODED_MEANS + i);
            coded[CODED_PEAKS + i] = quantised(slot->peak[i], CODED_PEAKS + i);
        }
        uint64_t changed = 0;
        for (int i = 0; i < CODED_COUNT; i++)
            changed |= (uint64_t)(coded[i] != before[i]) << i;
        wire_put_varint(out, changed);
        for (int i = 0; i < CODED_COUNT; i++)
            if (changed >> i & 1)
                put_signed(out, coded[i] - before[i]);
        memcpy(before, coded, sizeof coded);
        time_ms = slot->time_ms;
    }
}

struct activity activity_read(struct wire in, int64_t day_ms)
{
    struct activity activity = activity_new();
    for (uint64_t count = wire_varint(&in); count > 0 && !in.failed; count--) {
        int64_t from_ms = day_ms + (int64_t)wire_bounded(&in, DAY_MS),
                to_ms = from_ms + (int64_t)wire_bounded(&in, DAY_MS);
        uint64_t gap = wire_bounded(&in, 2 * DAY_MS);
        g_array_append_vals(activity.stretches,
                            &(struct stretch){{from_ms, to_ms}, (int64_t)(gap >> 1), gap & 1}, 1);
    }
    double coded[CODED_COUNT] = {0};
    for (int64_t time_ms = day_ms; in.at < in.end && !in.failed;) {
        uint64_t changed = wire_varint(&in);
        for (int i = 0; i < CODED_COUNT; i++)
            coded[i] += changed >> i & 1 ? (double)read_signed(&in) : 0;
        time_ms += (int64_t)CLAMP(coded[CODED_STEP] * SECOND_MS, 0, DAY_MS);
        struct activity_slot slot = {time_ms, fmax(0, coded[CODED_COVERED]) * SECOND_MS, {0}, {0}};
        for (int i = 0; i < ACTIVITY_LEVELS; i++) {
            slot.mean[i] = coded[CODED_MEANS + i] * quanta[CODED_MEANS + i];
            slot.peak[i] = fmax(slot.mean[i], coded[CODED_PEAKS + i] * quanta[CODED_PEAKS + i]);
        }
        g_array_append_val(activity.slots, slot);
    }
    if (in.failed) {
        g_array_set_size(activity.stretches, 0);
        g_array_set_size(activity.slots, 0);
    }
    return activity;
}
