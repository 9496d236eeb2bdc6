#include "import/sonar_csv_extras.h"

enum {
    LOAD_BASE = 45
};

/* A digit's value plus one. Those that begin a number are negative. */
static const int8_t *load_digits(void)
{
    static const char first[] = "(){}[]<>+-abcdefghijklmnopqrstuvwxyz!@#$%^&*_";
    static const char further[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ~|';:.?/`";
    static int8_t digits[256];
    static gsize filled;
    if (g_once_init_enter(&filled)) {
        for (int i = 0; i < LOAD_BASE; i++) {
            digits[(unsigned char)first[i]] = (int8_t)(-i - 1);
            digits[(unsigned char)further[i]] = (int8_t)(i + 1);
        }
        g_once_init_leave(&filled, 1);
    }
    return digits;
}

bool sonar_load_decode(struct cursor text, GArray *busy_ms)
{
    const int64_t highest_place = INT64_C(1) << 40;
    const int8_t *digits = load_digits();
    int64_t base = UNKNOWN;
    int64_t *values = (int64_t *)(void *)g_array_set_size(busy_ms, (guint)cursor_left(text))->data;
    guint count = 0;
    while (!cursor_done(text)) {
        int64_t number = -digits[(unsigned char)*text.at++] - 1;
        if (number < 0)
            return false;
        for (int64_t place = LOAD_BASE; !cursor_done(text) && digits[(unsigned char)*text.at] > 0;
             place *= LOAD_BASE) {
            if (place > highest_place)
                return false;
            number += place * (digits[(unsigned char)*text.at++] - 1);
        }
        if (base == UNKNOWN)
            base = number;
        else
            values[count++] = (base + number) * SECOND_MS;
    }
    g_array_set_size(busy_ms, count);
    return true;
}

static const struct {
    const char *name;
    enum metric metric;
    int64_t scale;
} card_items[] = {
    {"fan%", METRIC_FAN_PCT, 1},
    {"mode", METRIC_COMPUTE_MODE, 0},
    {"perf", METRIC_PERFORMANCE_STATE, 1},
    {"musekib", METRIC_GPU_KIB, 1},
    {"cutil%", METRIC_GPU_PCT_MICRO, MICRO},
    {"mutil%", METRIC_GPU_MEMORY_PCT_MICRO, MICRO},
    {"tempc", METRIC_TEMPERATURE_C, 1},
    {"poww", METRIC_POWER_MW, 1000},
    {"powlimw", METRIC_POWER_LIMIT_MW, 1000},
    {"cez", METRIC_CLOCK_MHZ, 1},
    {"memz", METRIC_MEMORY_CLOCK_MHZ, 1},
};

/* An empty value is zero. */
static bool set_card_value(struct record *record, size_t item, struct cursor value)
{
    enum metric metric = card_items[item].metric;
    int64_t number = 0;
    if (metric_is_text(metric)) {
        if (!cursor_done(value))
            record_set_span(record, metric, value);
        return true;
    }
    if (metric == METRIC_PERFORMANCE_STATE) {
        if (cursor_char(&value, 'P') && parse_natural(value, &number))
            record_set(record, metric, number);
        return true;
    }
    if (!cursor_done(value) && (!cursor_integer(&value, &number) || !cursor_done(value) ||
                                __builtin_mul_overflow(number, card_items[item].scale, &number)))
        return false;
    record_set(record, metric, number);
    return true;
}

bool sonar_gpuinfo_read(struct cursor text, int64_t time_ms, struct builder *builder)
{
    enum {
        MAX_CARDS = 256
    };
    struct cursor values[G_N_ELEMENTS(card_items)];
    for (size_t i = 0; i < G_N_ELEMENTS(card_items); i++)
        values[i] = cursor_of("");
    int64_t card_count = 0;
    while (!cursor_done(text)) {
        struct cursor item = cursor_until(&text, ',');
        struct cursor name = cursor_until(&item, '=');
        int64_t count = 1;
        for (const char *at = item.at; at < item.end; at++)
            count += *at == '|';
        for (size_t i = 0; i < G_N_ELEMENTS(card_items); i++) {
            if (cursor_equals(name, card_items[i].name)) {
                values[i] = item;
                card_count = MAX(card_count, count);
            }
        }
    }
    if (card_count > MAX_CARDS)
        return false;

    for (int64_t index = 0; index < card_count; index++) {
        struct record record;
        record_begin(&record, KIND_CARD_SAMPLE, time_ms);
        record_set(&record, METRIC_INDEX, index);
        for (size_t i = 0; i < G_N_ELEMENTS(card_items); i++)
            if (!set_card_value(&record, i, cursor_until(&values[i], '|')))
                return false;
        if (builder)
            builder_add(builder, &record);
    }
    return true;
}
