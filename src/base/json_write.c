#include "base/json_write.h"

#include "base/times.h"

#include <math.h>
#include <yajl/yajl_gen.h>

struct json_writer {
    yajl_gen generator;
};

static void append_output(void *out, const char *text, size_t length)
{
    g_string_append_len(out, text, (gssize)length);
}

struct json_writer *json_writer_new(GString *out)
{
    struct json_writer *writer = g_new0(struct json_writer, 1);
    writer->generator = yajl_gen_alloc(NULL);
    yajl_gen_config(writer->generator, yajl_gen_print_callback, append_output, out);
    return writer;
}

void json_writer_free(struct json_writer *writer)
{
    if (!writer)
        return;
    yajl_gen_free(writer->generator);
    g_free(writer);
}

void json_open_object(struct json_writer *writer)
{
    yajl_gen_map_open(writer->generator);
}

void json_close_object(struct json_writer *writer)
{
    yajl_gen_map_close(writer->generator);
}

void json_open_array(struct json_writer *writer)
{
    yajl_gen_array_open(writer->generator);
}

void json_close_array(struct json_writer *writer)
{
    yajl_gen_array_close(writer->generator);
}

struct json_writer *json_key(struct json_writer *writer, const char *key)
{
    json_put_string(writer, key);
    return writer;
}

void json_put_string(struct json_writer *writer, const char *text)
{
    if (!text) {
        json_put_null(writer);
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    yajl_gen_string(writer->generator, (const unsigned char *)valid, strlen(valid));
}

void json_put_strings(struct json_writer *writer, const GPtrArray *texts)
{
    json_open_array(writer);
    for (guint i = 0; i < texts->len; i++)
        json_put_string(writer, texts->pdata[i]);
    json_close_array(writer);
}

void json_put_integer(struct json_writer *writer, int64_t value)
{
    yajl_gen_integer(writer->generator, value);
}

void json_put_number(struct json_writer *writer, double value)
{
    if (!isfinite(value)) {
        json_put_null(writer);
        return;
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", value);
    yajl_gen_number(writer->generator, text, strlen(text));
}

void json_put_boolean(struct json_writer *writer, bool value)
{
    yajl_gen_bool(writer->generator, value);
}

void json_put_time(struct json_writer *writer, int64_t time_ms)
{
    g_autoptr(GString) text = g_string_new(NULL);
    time_append_iso(text, time_ms);
    json_put_string(writer, text->str);
}

void json_put_null(struct json_writer *writer)
{
    yajl_gen_null(writer->generator);
}
