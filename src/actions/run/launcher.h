/* Rewrites a call of srun or mpirun so that each rank runs under `jobsight run`. */
#pragma once

#include "query/verb.h"

/* Whether a program starts ranks on a job's nodes. */
bool launcher_spreads(const char *program);
/*
 * The request's command with its ranks wrapped, as a list that ends in NULL. Where it is not certain which
 * word is the program, it warns and returns NULL: a wrong guess would break the job.
 */
GPtrArray *launcher_wrap(const struct request *request, const char *step);
