/* Runs one of Slurm's commands, in an environment that cannot change what it prints. */
#pragma once

#include "base/error.h"

/* Returns a descriptor of a temporary file that holds its output, or -1. */
int slurm_call(const char *const *words, unsigned patience_s, GError **error);
/* The output as text, for the caller to free, or NULL. */
char *slurm_call_text(const char *const *words, unsigned patience_s, GError **error);

/* A path by which this process can open that file. The caller frees it. */
char *slurm_output_path(int fd);
