/* Appends JSON to a string. Inside an object, write a key before each value. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct json_writer;

struct json_writer *json_writer_new(GString *out);
void json_writer_free(struct json_writer *writer);
typedef struct json_writer JsonWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonWriter, json_writer_free)

void json_open_object(struct json_writer *writer);
void json_close_object(struct json_writer *writer);
void json_open_array(struct json_writer *writer);
void json_close_array(struct json_writer *writer);

/* Returns the writer, so that a member is one line: json_put_integer(json_key(writer, "job"), id). */
struct json_writer *json_key(struct json_writer *writer, const char *key);

/* Bytes that are not UTF-8 become U+FFFD. NULL is null. */
void json_put_string(struct json_writer *writer, const char *text);
void json_put_strings(struct json_writer *writer, const GPtrArray *texts);
void json_put_integer(struct json_writer *writer, int64_t value);
/* Up to 15 significant digits. NaN is null. */
void json_put_number(struct json_writer *writer, double value);
void json_put_boolean(struct json_writer *writer, bool value);
void json_put_time(struct json_writer *writer, int64_t time_ms);
void json_put_null(struct json_writer *writer);
