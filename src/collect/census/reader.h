/* The process that opens users' files for the census. For the agent it is a fresh program that runs as the
 * one user. */
#pragma once

#include "collect/helper.h"

/* The agent is started under this name, with a uid, a gid and a list of groups. */
#define READER_NAME "jobsight-reader"

/* GVariant types. A question has each file's role, a pid that uses it, its inode, its known version and its
 * path. */
#define READER_QUESTION "a(yxttay)"
/* The answer has each one's version, owner and facts. It has no facts if the version is the known one. */
#define READER_ANSWER "a(txaay)"

helper_task reader_answer;
/* Takes the words after its name, and serves on its standard input. */
G_GNUC_NORETURN void reader_main(char **words);
