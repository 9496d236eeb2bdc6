#include "import/project_sheet.h"

#include "base/periods.h"
#include "base/text.h"
#include "import/sheet.h"

#include <math.h>

enum column {
    NAME,
    LEADER,
    DISCIPLINE,
    CLUSTER,
    CPU_HOURS,
    GPU_HOURS,
    PERIOD,
    FIRST_DAY,
    LAST_DAY,
    DENIED,
    PUBLICATIONS,
};

static const struct sheet_column columns[] = {
    {"account projectid projectnumber project projectname name", true},
    {"leader projectleader pi principalinvestigator lead", false},
    {"discipline field subject researchfield", false},
    {"cluster system machine", false},
    {"hours hoursgranted grantedhours granted grant cpuhours corehours cpuhoursgranted corehoursgranted "
     "grantedcpuhours grantedcorehours",
     false},
    {"gpuhours gpuhoursgranted grantedgpuhours", false},
    {"period allocationperiod grantperiod year quarter", false},
    {"start from startdate periodstart begins validfrom", false},
    {"end to enddate periodend ends until validto", false},
    {"denied rejected applicationdenied status decision approved accepted", false},
    {"publications papers numberofpublications", false},
    {0},
};

static bool read_period(struct sheet *sheet, guint row, struct window *period, GError **error)
{
    enum period kind;
    const char *named = sheet_text(sheet, row, PERIOD);
    int64_t last_day_ms = -1;
    if (*named && !period_parse(named, &kind, period))
        return sheet_fail(sheet, row, PERIOD,
                          "is no year, quarter or month, such as 2025-Q1; other periods go into the columns "
                          "'start' and 'end'",
                          error);
    if (!sheet_date(sheet, row, FIRST_DAY, &period->from_ms, error) ||
        !sheet_date(sheet, row, LAST_DAY, &last_day_ms, error))
        return false;
    period->to_ms = last_day_ms < 0 ? period->to_ms : last_day_ms + DAY_MS - 1;
    return period->from_ms <= period->to_ms || sheet_fail(sheet, row, LAST_DAY, "is before the start", error);
}

/* "Yes" means one thing under "denied", and the other under "approved". */
static bool read_denial(const struct sheet *sheet, guint row, bool *is_denied, GError **error)
{
    g_autofree char *word = g_ascii_strdown(sheet_text(sheet, row, DENIED), -1);
    bool is_yes = words_contain("yes y true 1 x", word), is_no = words_contain("no n false 0 -", word);
    const char *heading = sheet_heading(sheet, DENIED) ? sheet_heading(sheet, DENIED) : "";
    *is_denied = words_contain("denied rejected declined refused", word) ||
                 (words_contain("approved accepted", heading) ? is_no : is_yes);
    return (!*word && !words_contain("approved accepted", heading)) ||
           ((is_yes || is_no) && !words_contain("status decision", heading)) ||
           words_contain("denied rejected declined refused granted approved accepted active", word) ||
           sheet_fail(sheet, row, DENIED, "does not say whether it was denied; write 'granted' or 'denied'",
                      error);
}

/* A count, or a list. */
static bool read_publications(struct sheet *sheet, guint row, double *count, GError **error)
{
    const char *text = sheet_text(sheet, row, PUBLICATIONS);
    if (!text[strspn(text, "0123456789.,- ")])
        return sheet_number(sheet, row, PUBLICATIONS, count, error);
    if (g_regex_match_simple("^(none|no|nil|n/?a|unknown|tbd|\\?+)\\.?$", text, G_REGEX_CASELESS, 0))
        return true;
    g_auto(GStrv) items = g_strsplit_set(text, ";\n", -1);
    *count = 0;
    for (char **item = items; *item; item++)
        *count += *g_strstrip(*item) != 0;
    return true;
}

static bool read_project(struct sheet *sheet, guint row, struct project *project, GError **error)
{
    g_autofree char *name = g_ascii_strdown(sheet_text(sheet, row, NAME), -1),
                    *cluster = g_ascii_strdown(sheet_text(sheet, row, CLUSTER), -1);
    *project = (struct project){g_intern_string(name),
                                g_intern_string(sheet_text(sheet, row, LEADER)),
                                g_intern_string(sheet_text(sheet, row, DISCIPLINE)),
                                g_intern_string(cluster),
                                ALL_TIME,
                                NAN,
                                NAN,
                                NAN,
                                false};
    return (*name || sheet_fail(sheet, row, NAME, "the project's name is missing", error)) &&
           sheet_number(sheet, row, CPU_HOURS, &project->cpu_hours, error) &&
           sheet_number(sheet, row, GPU_HOURS, &project->gpu_hours, error) &&
           read_period(sheet, row, &project->period, error) &&
           read_denial(sheet, row, &project->is_denied, error) &&
           read_publications(sheet, row, &project->publications, error);
}

/* Such as a source or a date below the table. */
static bool is_remark(const struct sheet *sheet, guint row)
{
    const char *name = sheet_text(sheet, row, NAME);
    bool is_alone = name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-")] != 0;
    for (int column = LEADER; column <= PUBLICATIONS; column++)
        is_alone &= !*sheet_text(sheet, row, column);
    return is_alone;
}

static bool has_both_cases(const char *text)
{
    g_autofree char *upper = g_utf8_strup(text, -1), *lower = g_utf8_strdown(text, -1);
    return strcmp(text, upper) != 0 && strcmp(text, lower) != 0;
}

/* "PHYSICS", "physics" and "Physics" are one discipline, best spelt as the last. */
static const char *best_spelling(GHashTable *spellings, const char *text)
{
    g_autofree char *folded = g_utf8_casefold(text, -1);
    const char *known = g_hash_table_lookup(spellings, folded);
    if (!known || (!has_both_cases(known) && has_both_cases(text)))
        g_hash_table_insert(spellings, g_strdup(folded), (gpointer)text);
    return g_hash_table_lookup(spellings, folded);
}

GArray *projects_parse(const char *name, const char *text, const struct warner *warner, GError **error)
{
    g_autoptr(Sheet) sheet = g_utf8_validate(text, -1, NULL) || fail(error, "%s: this is not UTF-8", name)
                                 ? sheet_parse(name, text, columns, error)
                                 : NULL;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct project));
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; sheet && i < sheet_other_headings(sheet)->len; i++)
        warn_user(warner, "%s: the column '%s' is not read", name,
                  (const char *)sheet_other_headings(sheet)->pdata[i]);
    for (guint row = 0; sheet && row < sheet_rows(sheet); row++) {
        struct project project;
        if (g_regex_match_simple("^(grand |sub-?)?(totals?|sum)([ :]|$)", sheet_text(sheet, row, NAME),
                                 G_REGEX_CASELESS, 0))
            continue;
        if (is_remark(sheet, row)) {
            warn_user(warner, "%s: the remark '%.80s' is passed over", name, sheet_text(sheet, row, NAME));
            continue;
        }
        if (!read_project(sheet, row, &project, error) ||
            (!g_hash_table_add(keys, g_strconcat(project.name, "\n", project.cluster, "\n",
                                                 period_label(PERIOD_DAY, project.period.from_ms),
                                                 project.is_denied ? "-" : "", NULL)) &&
             !sheet_fail(sheet, row, NAME, "has an earlier row for the same period", error)))
            return NULL;
        best_spelling(spellings, project.discipline);
        g_array_append_val(all, project);
    }
    for (guint i = 0; i < all->len; i++)
        g_array_index(all, struct project, i).discipline =
            best_spelling(spellings, g_array_index(all, struct project, i).discipline);
    return sheet ? g_steal_pointer(&all) : NULL;
}
