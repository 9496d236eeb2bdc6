/* Reads every block of a store to its last column, and changes nothing. */
#pragma once

#include "base/error.h"

struct verify_counts {
    size_t blocks;
    size_t records;
    size_t bytes;
    size_t faults;    /* each is named to the warner */
    size_t cut_files; /* whose last block is unfinished, which is no fault */
    size_t set_aside; /* by earlier compactions */
};

bool store_verify(const char *store, const struct warner *warner, struct verify_counts *counts,
                  GError **error);

/* Fails with the reason if a store is not there to be read. */
bool store_exists(const char *store, GError **error);
