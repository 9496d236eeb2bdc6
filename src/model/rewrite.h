/* Makes a new block out of another's records, one by one. */
#pragma once

#include "model/block.h"
#include "model/record.h"

/* May change the record, with texts that outlive the call. False leaves it out. */
typedef bool record_editor(void *context, struct record *record);

/* NULL if no record is left, or the block is malformed. */
struct block *block_rewrite(struct block *block, record_editor *editor, void *context);

/* NULL if the record lacks it. */
struct field *record_field(struct record *record, enum metric metric);
