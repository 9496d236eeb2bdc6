#include "analysis/transfer.h"

#include "model/summary_codec.h"

void transfer_integer(struct transfer *transfer, int64_t *value)
{
    if (transfer->out)
        put_signed(transfer->out, *value);
    else
        *value = read_signed(transfer->in);
}

void transfer_time(struct transfer *transfer, int64_t *time_ms, int64_t base_ms)
{
    int64_t distance_ms = *time_ms - base_ms;
    transfer_integer(transfer, &distance_ms);
    *time_ms = base_ms + CLAMP(distance_ms, -TIME_MAX_MS, TIME_MAX_MS);
}

/* In groups of seven, each after a byte that says which of them are known. */
void transfer_figures(struct transfer *transfer, double *values, size_t count)
{
    for (size_t first = 0; first < count; first += 7) {
        uint64_t known = 0;
        for (size_t i = first; transfer->out && i < MIN(first + 7, count); i++)
            known |= (uint64_t)!isnan(values[i]) << (i - first);
        if (transfer->out)
            wire_put_varint(transfer->out, known);
        else
            known = wire_varint(transfer->in);
        for (size_t i = first; i < MIN(first + 7, count); i++) {
            if (!transfer->out)
                values[i] = known >> (i - first) & 1 ? read_double(transfer->in) : NAN;
            else if (!isnan(values[i]))
                put_double(transfer->out, values[i]);
        }
    }
}

void transfer_name(struct transfer *transfer, const char **name)
{
    int64_t is_there = *name != NULL;
    transfer_integer(transfer, &is_there);
    if (transfer->out && *name)
        put_text(transfer->out, *name);
    else if (!transfer->out)
        *name = is_there ? analysis_name(transfer->analysis, read_text(transfer->in)) : NULL;
}

guint transfer_length(struct transfer *transfer, GArray *array)
{
    if (transfer->out)
        wire_put_varint(transfer->out, array->len);
    guint length = transfer->out
                       ? array->len
                       : (guint)wire_bounded(transfer->in, (size_t)(transfer->in->end - transfer->in->at));
    if (!transfer->out && length > 0)
        memset(g_array_set_size(array, length)->data, 0, (size_t)length * g_array_get_element_size(array));
    return length;
}
