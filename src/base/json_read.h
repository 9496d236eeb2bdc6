/* Reads one JSON value into a tree. With json_write.c, this is all that knows the JSON library. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define JSON_MAX_DEPTH 64
#define JSON_MAX_VALUES 1000000
#define JSON_MAX_MEMBERS 100000

enum json_type {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json {
    enum json_type type;
    uint32_t length;    /* of the text */
    const char *text;   /* of a string, number or boolean; ends in NUL */
    const char *key;    /* in an object */
    struct json *first; /* of an array's or object's members */
    struct json *next;
};

struct json_reader;

struct json_reader *json_reader_new(void);
void json_reader_free(struct json_reader *reader);
typedef struct json_reader JsonReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonReader, json_reader_free)

enum json_progress {
    JSON_INCOMPLETE, /* all the text was used, and the value goes on */
    JSON_COMPLETE,   /* the cursor is just past the value */
    JSON_INVALID,
};

/* Reads on in an array or object. After any result but JSON_INCOMPLETE, the next call begins a new one. */
enum json_progress json_reader_feed(struct json_reader *reader, struct cursor *text, GError **error);
/* Forgets an incomplete value. */
void json_reader_reset(struct json_reader *reader);
/* The completed value, which lasts until the next feed. */
const struct json *json_reader_value(const struct json_reader *reader);

/* These take NULL, or a value of another type, as missing. Of two members with one key, the last counts. */
const struct json *json_member(const struct json *object, const char *key);
const struct json *json_items(const struct json *array);
const char *json_string(const struct json *value);
bool json_is_true(const struct json *value);
/* False unless it is a number that fits. */
bool json_integer(const struct json *value, int64_t *number);
bool json_micro(const struct json *value, int64_t *millionths);
