#include "base/value.h"

#include "base/hostlist.h"
#include "base/order.h"
#include "base/times.h"

#include <inttypes.h>

static int compare_names(const GPtrArray *left, const GPtrArray *right)
{
    for (guint i = 0; i < MIN(left->len, right->len); i++)
        if (strcmp(left->pdata[i], right->pdata[i]) != 0)
            return strcmp(left->pdata[i], right->pdata[i]);
    return ORDER(left->len, right->len);
}

int value_compare(enum value_type type, const struct value *left, const struct value *right)
{
    if (left->state != VALUE_KNOWN || right->state != VALUE_KNOWN)
        return ORDER(left->state == VALUE_KNOWN, right->state == VALUE_KNOWN);
    if (type == TYPE_NUMBER)
        return ORDER(left->number, right->number);
    if (type == TYPE_HOSTS)
        return compare_names(left->names, right->names);
    int order = ORDER(left->integer, right->integer);
    return order || type != TYPE_TEXT ? order : strcmp(left->text, right->text);
}

double value_round(double number, enum rounding rounding)
{
    /* Sums of decimals miss whole numbers by a hair, which must not cost a whole unit. */
    double hair = fabs(number) * 1e-12;
    switch (rounding) {
    case ROUND_UP:
        return ceil(number - hair);
    case ROUND_DOWN:
        return floor(number + hair);
    case ROUND_HUNDREDTHS:
        return round(number * 100) / 100;
    case ROUND_NEAREST:
        return floor(number + hair + 0.5);
    default:
        return number;
    }
}

double unit_scale(enum unit unit)
{
    return unit == UNIT_GIB ? 1 << 30 : unit == UNIT_KIB ? 1 << 10 : unit == UNIT_PERCENT ? 0.01 : 1;
}

static void append_integer(GString *out, int64_t integer)
{
    char digits[24];
    char *end = digits + sizeof digits, *at = end;
    uint64_t rest = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do
        *--at = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (integer < 0)
        *--at = '-';
    g_string_append_len(out, at, end - at);
}

static void append_number(GString *out, double number, enum rounding rounding)
{
    enum {
        MOST_DECIMALS = 12
    };
    number = value_round(number, rounding);
    if (number == floor(number) && fabs(number) < 1e18 && (rounding != ROUND_NOT || fabs(number) < 1 << 24)) {
        append_integer(out, (int64_t)number);
        return;
    }
    size_t start = out->len;
    for (int decimals = 0; decimals <= MOST_DECIMALS; decimals++) {
        g_string_truncate(out, start);
        g_string_append_printf(out, "%.*f", decimals, number);
        if ((float)g_ascii_strtod(out->str + start, NULL) == (float)number)
            return;
    }
}

static void append_gpus(GString *out, int64_t set)
{
    if (set <= 0)
        g_string_append(out, set == 0 ? "none" : "unknown");
    for (int64_t rest = set; rest > 0; rest &= rest - 1) {
        if (rest != set)
            g_string_append_c(out, ',');
        append_integer(out, __builtin_ctzll((uint64_t)rest));
    }
}

static void append_duration(GString *out, int64_t duration_ms)
{
    int64_t minutes = duration_ms / MINUTE_MS + (duration_ms % MINUTE_MS >= MINUTE_MS / 2);
    const int64_t parts[] = {minutes / 1440, minutes / 60 % 24, minutes % 60};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        append_integer(out, parts[i]);
        g_string_append_c(out, "dhm"[i]);
    }
}

void value_append(GString *out, struct value_kind kind, const struct value *value)
{
    g_autofree char *hosts = NULL;
    switch (kind.type) {
    case TYPE_TEXT:
        g_string_append(out, value->text);
        break;
    case TYPE_INTEGER:
        append_integer(out, value->integer);
        break;
    case TYPE_NUMBER:
        append_number(out, value->number, kind.rounding);
        break;
    case TYPE_BOOLEAN:
        g_string_append(out, value->integer ? "yes" : "no");
        break;
    case TYPE_TIME:
        time_append(out, "%Y-%m-%d %H:%M", value->integer);
        break;
    case TYPE_DURATION:
        append_duration(out, value->integer);
        break;
    case TYPE_GPUS:
        append_gpus(out, value->integer);
        break;
    case TYPE_HOSTS:
        hosts = hostlist_compress(value->names, false);
        g_string_append(out, hosts);
        break;
    }
}
