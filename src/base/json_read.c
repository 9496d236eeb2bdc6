#include "base/json_read.h"

#include <math.h>
#include <yajl/yajl_parse.h>

enum {
    NODES_PER_CHUNK = 4096
};

struct json_reader {
    yajl_handle parser; /* NULL between values */
    GPtrArray *chunks;  /* of nodes, which are used again for the next value */
    size_t node_count;
    GStringChunk *texts;
    const char *key;
    struct json *root;
    int depth;
    struct json *open[JSON_MAX_DEPTH];
    struct json *last_member[JSON_MAX_DEPTH];
    size_t member_count[JSON_MAX_DEPTH];
    const char *refusal;
};

struct json_reader *json_reader_new(void)
{
    struct json_reader *reader = g_new0(struct json_reader, 1);
    reader->chunks = g_ptr_array_new_with_free_func(g_free);
    reader->texts = g_string_chunk_new(1 << 16);
    return reader;
}

void json_reader_reset(struct json_reader *reader)
{
    g_clear_pointer(&reader->parser, yajl_free);
}

void json_reader_free(struct json_reader *reader)
{
    if (!reader)
        return;
    json_reader_reset(reader);
    g_ptr_array_unref(reader->chunks);
    g_string_chunk_free(reader->texts);
    g_free(reader);
}

static struct json *add_node(struct json_reader *reader, enum json_type type)
{
    size_t chunk = reader->node_count / NODES_PER_CHUNK;
    if (chunk == reader->chunks->len)
        g_ptr_array_add(reader->chunks, g_new(struct json, NODES_PER_CHUNK));
    struct json *node = (struct json *)reader->chunks->pdata[chunk] + reader->node_count++ % NODES_PER_CHUNK;
    *node = (struct json){.type = type, .key = reader->key};
    reader->key = NULL;
    if (reader->depth == 0) {
        reader->root = node;
        return node;
    }
    struct json **last = &reader->last_member[reader->depth - 1];
    *(*last ? &(*last)->next : &reader->open[reader->depth - 1]->first) = node;
    *last = node;
    return node;
}

static bool has_room(struct json_reader *reader)
{
    if (reader->node_count == JSON_MAX_VALUES)
        reader->refusal = "JSON with more than " G_STRINGIFY(JSON_MAX_VALUES) " values";
    else if (reader->depth > 0 && reader->member_count[reader->depth - 1]++ == JSON_MAX_MEMBERS)
        reader->refusal =
            "JSON with more than " G_STRINGIFY(JSON_MAX_MEMBERS) " members in one array or object";
    else
        return true;
    return false;
}

static int add_scalar(struct json_reader *reader, enum json_type type, const char *text, size_t length)
{
    if (reader->depth == 0) {
        reader->refusal = "expected a JSON object or array";
        return 0;
    }
    if (!has_room(reader))
        return 0;
    struct json *node = add_node(reader, type);
    node->text = g_string_chunk_insert_len(reader->texts, text, (gssize)length);
    node->length = (uint32_t)length;
    return 1;
}

static int on_null(void *reader)
{
    return add_scalar(reader, JSON_NULL, "", 0);
}

static int on_boolean(void *reader, int value)
{
    return add_scalar(reader, JSON_BOOLEAN, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *reader, const char *text, size_t length)
{
    return add_scalar(reader, JSON_NUMBER, text, length);
}

static int on_string(void *reader, const unsigned char *text, size_t length)
{
    return add_scalar(reader, JSON_STRING, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct json_reader *reader = context;
    reader->key = g_string_chunk_insert_len(reader->texts, (const char *)text, (gssize)length);
    return 1;
}

static int open_container(struct json_reader *reader, enum json_type type)
{
    if (reader->depth == JSON_MAX_DEPTH) {
        reader->refusal = "JSON nested more than " G_STRINGIFY(JSON_MAX_DEPTH) " deep";
        return 0;
    }
    if (!has_room(reader))
        return 0;
    struct json *node = add_node(reader, type);
    reader->open[reader->depth] = node;
    reader->member_count[reader->depth] = 0;
    reader->last_member[reader->depth++] = NULL;
    return 1;
}

static int on_object(void *reader)
{
    return open_container(reader, JSON_OBJECT);
}

static int on_array(void *reader)
{
    return open_container(reader, JSON_ARRAY);
}

static int on_close(void *context)
{
    struct json_reader *reader = context;
    reader->depth--;
    return 1;
}

static void begin_value(struct json_reader *reader)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    reader->parser = yajl_alloc(&callbacks, NULL, reader);
    yajl_config(reader->parser, yajl_allow_trailing_garbage, 1);
    /* A command name that was cut inside a character is still a name. */
    yajl_config(reader->parser, yajl_dont_validate_strings, 1);
    g_string_chunk_clear(reader->texts);
    reader->node_count = 0;
    reader->depth = 0;
    reader->root = NULL;
    reader->key = NULL;
    reader->refusal = NULL;
}

static void describe_failure(struct json_reader *reader, GError **error)
{
    unsigned char *reason = yajl_get_error(reader->parser, 0, NULL, 0);
    (void)fail(error, "%s", reader->refusal ? reader->refusal : g_strchomp((char *)reason));
    yajl_free_error(reader->parser, reason);
}

enum json_progress json_reader_feed(struct json_reader *reader, struct cursor *text, GError **error)
{
    if (!reader->parser)
        begin_value(reader);
    if (yajl_parse(reader->parser, (const unsigned char *)text->at, cursor_left(*text)) != yajl_status_ok) {
        describe_failure(reader, error);
        json_reader_reset(reader);
        return JSON_INVALID;
    }
    if (!reader->root || reader->depth > 0) {
        text->at = text->end;
        return JSON_INCOMPLETE;
    }
    text->at += yajl_get_bytes_consumed(reader->parser);
    json_reader_reset(reader);
    return JSON_COMPLETE;
}

const struct json *json_reader_value(const struct json_reader *reader)
{
    return reader->root;
}

const struct json *json_member(const struct json *object, const char *key)
{
    if (!object || object->type != JSON_OBJECT)
        return NULL;
    const struct json *found = NULL;
    for (const struct json *member = object->first; member; member = member->next)
        if (member->key[0] == key[0] && strcmp(member->key, key) == 0)
            found = member;
    return found && found->type != JSON_NULL ? found : NULL;
}

const struct json *json_items(const struct json *array)
{
    return array && array->type == JSON_ARRAY ? array->first : NULL;
}

const char *json_string(const struct json *value)
{
    return value && value->type == JSON_STRING ? value->text : NULL;
}

bool json_is_true(const struct json *value)
{
    return value && value->type == JSON_BOOLEAN && value->text[0] == 't';
}

/* For spellings that the cursor does not read, such as "1e3". */
static bool scale_any_number(const struct json *value, double factor, int64_t *number)
{
    double scaled = round(g_ascii_strtod(value->text, NULL) * factor);
    if (!(fabs(scaled) < 9e18))
        return false;
    *number = (int64_t)scaled;
    return true;
}

bool json_integer(const struct json *value, int64_t *number)
{
    return value && value->type == JSON_NUMBER &&
           (parse_natural(cursor_over(value->text, value->length), number) ||
            scale_any_number(value, 1, number));
}

bool json_micro(const struct json *value, int64_t *millionths)
{
    return value && value->type == JSON_NUMBER &&
           (parse_micro(cursor_over(value->text, value->length), millionths) ||
            scale_any_number(value, MICRO, millionths));
}
