/* Ordering and hashing of whole numbers. */
#pragma once

#include <stdint.h>

/* -1, 0 or 1, without the overflow of a subtraction. */
#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static inline int order_int64(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

static inline int order_double(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

/* Of the pointers themselves, as when they stand for numbers. */
static inline int order_addresses(const void *left, const void *right)
{
    return ORDER((uintptr_t)left, (uintptr_t)right);
}

/* Folds one more number into a hash. */
static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}
