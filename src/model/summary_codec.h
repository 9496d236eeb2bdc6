/* The data of summaries. It can always be made again from blocks, so it needs no version of its own. */
#pragma once

#include "model/totals.h"
#include "model/wire.h"

/* Keeps what averages, peaks and amounts need. Times go as their distance from base_ms. */
void totals_put(GByteArray *out, const struct totals *totals, int64_t base_ms);
void totals_read(struct wire *in, struct totals *totals, int64_t base_ms);

void put_signed(GByteArray *out, int64_t value);
int64_t read_signed(struct wire *in);

void put_double(GByteArray *out, double value);
double read_double(struct wire *in);

/* Ends in NUL, and is read in place. */
void put_text(GByteArray *out, const char *text);
const char *read_text(struct wire *in);
