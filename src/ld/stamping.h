/* Adds the stamp to a finished binary, as one more section at its end. What is loaded stays as the linker
 * wrote it. */
#pragma once

#include "software/stamp.h"

/* Sets the build's id. False if its path has no ELF file. One that cannot take a stamp is left as it was. */
bool stamp_output(struct build *build);
