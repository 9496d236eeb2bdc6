/* Gives a node's tracks what the same block says of their jobs beside the processes. */
#pragma once

#include "analysis/rates.h"
#include "analysis/tracks.h"

/* After tracks_add_piece(), for one of our own sources. */
void tracks_add_extras(struct tracks *tracks, struct analysis *analysis, const struct rating *rating);
