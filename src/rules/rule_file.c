#include "rules/rule_file.h"

#include "base/periods.h"
#include "base/text.h"

#include <time.h>

enum {
    SHOWN_BEFORE = 40,
    SHOWN_AFTER = 25
};

void rule_complain(struct rule_critic *critic, struct rule_place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    critic->mistakes++;
    warn_user(critic->warner, "%s:%zu: %s%s%s%s", place.file, place.line, place.rule ? "rule " : "",
              place.rule ? place.rule : "", place.rule ? ": " : "", what);
    size_t column = MIN(place.column, strlen(place.text)),
           first = column > SHOWN_BEFORE + 3 ? column - SHOWN_BEFORE : 0;
    g_autofree char *raw = g_strndup(place.text + first, column - first),
                    *before = text_printable(g_strdelimit(raw, "\t", ' '));
    warn_user(critic->warner, "  %s%s%.*s%s", first ? "..." : "", before, SHOWN_AFTER, place.text + column,
              strlen(place.text + column) > SHOWN_AFTER ? "..." : "");
    warn_user(critic->warner, "  %*s^", (int)text_width(before) + (first ? 3 : 0), "");
}

void rule_section_free(gpointer section)
{
    g_array_unref(((struct rule_section *)section)->entries);
    g_free(section);
}

#define YEAR_PLACE 10000

bool rule_section_holds_at(const struct rule_section *section, int64_t time_ms)
{
    if (!section->first_day)
        return true;
    struct tm date = {0};
    gmtime_r(&(time_t){time_ms / SECOND_MS}, &date);
    int64_t day = (section->first_day > YEAR_PLACE ? date.tm_year + 1900 : 0) * YEAR_PLACE +
                  (date.tm_mon + 1) * 100 + date.tm_mday;
    return section->first_day <= section->last_day ? day >= section->first_day && day <= section->last_day
                                                   : day >= section->first_day || day <= section->last_day;
}

static int64_t time_of_day(int64_t day)
{
    return date_start(day > YEAR_PLACE ? day / YEAR_PLACE : 2024, day / 100 % 100, day % 100);
}

int64_t rule_section_time(const struct rule_section *section)
{
    return section->first_day ? time_of_day(section->first_day) : 0;
}

static bool read_day(struct cursor *in, int64_t *day)
{
    int64_t part = 0;
    int count = 0;
    for (*day = 0; count < 3 && (count == 0 || cursor_char(in, '-')) && cursor_natural(in, &part) &&
                   part < (count ? 100 : YEAR_PLACE);
         count++)
        *day = *day * 100 + part;
    return count == 2 + (*day > YEAR_PLACE) && time_of_day(*day) >= 0;
}

/* A range without years may go over the new year. */
static bool read_days(const char *text, struct rule_section *section)
{
    struct cursor in = cursor_of(text);
    return read_day(&in, &section->first_day) && cursor_literal(&in, "..") &&
           read_day(&in, &section->last_day) && cursor_done(in) &&
           (section->first_day > YEAR_PLACE ? section->first_day <= section->last_day
                                            : section->last_day < YEAR_PLACE);
}

struct reader {
    GStringChunk *texts;
    struct rule_critic *critic;
    struct rule_place place;
    struct rule_section *section; /* NULL before the first, and in one that is wrong */
    bool is_in_wrong_section;
};

static const char *kept(struct reader *reader, const char *from, const char *to)
{
    g_autofree char *text = g_strndup(from, (size_t)(to - from));
    return g_string_chunk_insert_const(reader->texts, g_strstrip(text));
}

static struct rule_section *read_heading(struct reader *reader, const char *open)
{
    const char *close = strchr(open, ']'), *words[8] = {0};
    size_t count = 0;
    for (const char *at = open + 1; close && (at += strspn(at, " \t")) < close; at += strcspn(at, " \t]")) {
        const char *word = kept(reader, at, at + strcspn(at, " \t]"));
        reader->place.column = (size_t)(at - reader->place.text);
        if (count == G_N_ELEMENTS(words) ||
            (count == 0 && g_ascii_strcasecmp(word, "rule") != 0 &&
             g_ascii_strcasecmp(word, "software") != 0) ||
            (count > 0 && count % 2 == 0 && g_ascii_strcasecmp(word, "cluster") != 0 &&
             g_ascii_strcasecmp(word, "partition") != 0 && g_ascii_strcasecmp(word, "during") != 0))
            close = NULL;
        else
            words[count++] = word;
    }
    if (!close || count < 2 || count % 2) {
        rule_complain(reader->critic, reader->place,
                      "a heading is [rule NAME], perhaps with 'cluster NAME', 'partition NAME' and 'during "
                      "DAYS' after the name, or [software NAME]");
        return NULL;
    }
    struct rule_section *section = g_new(struct rule_section, 1);
    *section = (struct rule_section){words[1], .file = reader->place.file, .line = reader->place.line,
                                     .entries = g_array_new(FALSE, FALSE, sizeof(struct rule_entry)),
                                     .is_of_software = g_ascii_tolower(*words[0]) == 's'};
    for (size_t i = 2; i < count; i += 2) {
        if (g_ascii_tolower(*words[i]) != 'd') {
            *(g_ascii_tolower(*words[i]) == 'c' ? &section->cluster : &section->partition) = words[i + 1];
        } else if (!read_days(words[i + 1], section)) {
            rule_complain(reader->critic, reader->place,
                          "the days are written as 2025-06-15..2025-08-15, or for each year as 12-20..01-05");
            rule_section_free(section);
            return NULL;
        }
    }
    return section;
}

static void read_entry(struct reader *reader, const char *line, const char *start)
{
    GArray *entries = reader->section ? reader->section->entries : NULL;
    const char *equals = strchr(start, '='),
               *key_end =
                   start + strspn(start, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_$");
    struct rule_entry *last =
        entries && entries->len > 0 ? &g_array_index(entries, struct rule_entry, entries->len - 1) : NULL;
    if (last && (size_t)(start - line) > reader->place.column) {
        g_autofree char *both = g_strconcat(last->value, *last->value ? " " : "", start, NULL);
        last->value = g_string_chunk_insert(reader->texts, both);
        return;
    }
    reader->place.column = (size_t)(start - line);
    struct rule_place at_fault = reader->place;
    at_fault.column = (size_t)(key_end + strspn(key_end, " \t") - line);
    if (!entries && !reader->is_in_wrong_section)
        rule_complain(reader->critic, reader->place, "this stands before any [rule NAME]");
    else if (entries && (key_end == start || equals != line + at_fault.column))
        rule_complain(reader->critic, at_fault,
                      "expected KEY = VALUE; a line that goes on from the one above is indented");
    else if (entries) {
        g_autofree char *key = g_strdelimit(g_ascii_strdown(start, key_end - start), "_", '-');
        /* Messages and quoted texts may hold the mark of a comment. */
        const char *end = words_contain("summary evidence advice unwanted", key) || strpbrk(equals, "'\"`")
                              ? NULL
                          : strstr(equals, " #") ? strstr(equals, " #")
                                                 : strstr(equals, " ; ");
        g_array_append_vals(
            entries,
            &(struct rule_entry){g_string_chunk_insert_const(reader->texts, key),
                                 kept(reader, equals + 1, end ? end : equals + strlen(equals)),
                                 reader->place.file, reader->place.line},
            1);
    }
}

void rule_file_parse(const char *name, const char *text, GStringChunk *texts, GPtrArray *sections,
                     struct rule_critic *critic)
{
    struct reader reader = {texts, critic, {.file = g_string_chunk_insert_const(texts, name)}, NULL, false};
    g_autofree char *plain = text_as_typed(text);
    for (struct cursor rest = cursor_of(plain); !cursor_done(rest);) {
        struct cursor raw = cursor_until(&rest, '\n');
        g_autofree char *line = g_strchomp(g_strndup(raw.at, cursor_left(raw)));
        const char *start = line + strspn(line, " \t");
        reader.place.line++;
        reader.place.text = line;
        if (*start == '[') {
            reader.place.rule = NULL;
            reader.place.column = strlen(line);
            reader.section = read_heading(&reader, start);
            reader.is_in_wrong_section = !reader.section;
            reader.place.rule = reader.section ? reader.section->name : NULL;
            if (reader.section)
                g_ptr_array_add(sections, reader.section);
        } else if (*start && *start != '#' && *start != ';') {
            read_entry(&reader, line, start);
        }
    }
}
