/* How sacct spells its values, and which metric each of its columns is. */
#pragma once

#include "model/record.h"

enum sacct_syntax {
    SYNTAX_TEXT,
    SYNTAX_NATURAL,
    SYNTAX_SECONDS,
    SYNTAX_MINUTES,
    SYNTAX_CLOCK, /* [D-][HH:]MM:SS[.frac] */
    SYNTAX_SIZE,
    SYNTAX_TIME, /* as UTC, if it has no offset */
};

struct sacct_column {
    const char *name;
    enum metric metric;
    enum sacct_syntax syntax;
};

/* It ends in a row with no name. Of two columns for one metric, the more exact is first. */
extern const struct sacct_column sacct_columns[];

/* Not for text. A word such as UNLIMITED gives UNKNOWN. */
bool sacct_parse(enum sacct_syntax syntax, struct cursor text, int64_t *number);

/* "FIRST<mark>SECOND", as in "12_3" for an array, "12+1" for a het job and "0:9" for an exit code. */
void sacct_read_pair(struct cursor text, char mark, enum metric first, enum metric second,
                     struct record *record);

/* The value of one name in a list such as "cpu=8,mem=64G". */
bool tres_find(struct cursor list, const char *name, struct cursor *value);
/* The cards in such a list, each once whether it is listed by type, in total or both. UNKNOWN if it names
 * none. */
int64_t tres_gpus(struct cursor list);
