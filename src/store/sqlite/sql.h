/* A thin layer over SQLite that reports through GError. */
#pragma once

#include "base/error.h"

#include <sqlite3.h>
#include <stdint.h>

struct sql {
    sqlite3 *handle;
    char *path;
    GHashTable *statements; /* by the address of their text */
    bool has_transaction;   /* or had, until SQLite rolled it back */
};

bool sql_open(struct sql *sql, const char *path, GError **error);
void sql_close(struct sql *sql);

bool sql_script(struct sql *sql, const char *script, GError **error);

/* Each does nothing if that is done already. A writer takes its lock at once. */
bool sql_begin(struct sql *sql, bool writes, GError **error);
bool sql_commit(struct sql *sql, GError **error);
void sql_roll_back(struct sql *sql);
/* Of WAL, and outside a transaction. It waits for those who read. */
bool sql_empty_log(struct sql *sql, GError **error);

/* A prepared statement that is reset, and so lets go of its locks, when it goes out of scope. */
typedef sqlite3_stmt Statement;
void sql_release(Statement *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, sql_release)

/*
 * The text must be a constant, or interned. Each letter of types binds one more argument: "i" an int64_t, "d"
 * a double, "t" a string and "b" a GBytes. They must outlive the statement's use.
 */
Statement *sql_query(struct sql *sql, GError **error, const char *text, const char *types, ...);

/* False after the last row, or with an error. A NULL statement has no rows. */
bool sql_next(struct sql *sql, Statement *statement, GError **error);
/* Runs a statement that returns no rows, and releases it. NULL fails, as sql_query() has said why. */
bool sql_finish(struct sql *sql, Statement *statement, GError **error);

/* Never NULL. */
const char *sql_interned(Statement *statement, int column);
