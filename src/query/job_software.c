#include "query/job_software.h"

#include "base/order.h"
#include "base/text.h"
#include "query/software_groups.h"

struct weighed_setup {
    const struct setup *setup;
    double charged_us;
};

struct job_software {
    GArray *setups; /* the busiest first */
    GPtrArray *names[DIMENSIONS];
    char *joined[DIMENSIONS];
};

void job_software_free(struct job_software *software)
{
    if (!software)
        return;
    g_array_unref(software->setups);
    for (int i = 0; i < DIMENSIONS; i++) {
        g_clear_pointer(&software->names[i], g_ptr_array_unref);
        g_free(software->joined[i]);
    }
    g_free(software);
}

static gint compare_weights(gconstpointer a, gconstpointer b)
{
    const struct weighed_setup *left = a, *right = b;
    return left->charged_us != right->charged_us ? ORDER(right->charged_us, left->charged_us)
                                                 : ORDER(left->setup->id, right->setup->id);
}

static struct job_software *software_of(struct job_row *row)
{
    if (row->software)
        return row->software;
    struct census *census = job_context_census(row->context);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct software_row));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    GArray *setups = g_array_new(FALSE, FALSE, sizeof(struct weighed_setup));
    census_of_job(census, row->job, rows);
    for (guint i = 0; i < rows->len; i++) {
        const struct software_row *part = &g_array_index(rows, struct software_row, i);
        struct weighed_setup fresh = {census_setup(census, part->setup), 0};
        if (!g_hash_table_contains(places, fresh.setup))
            g_hash_table_insert(places, (gpointer)fresh.setup,
                                GUINT_TO_POINTER(g_array_append_val(setups, fresh)->len - 1));
        g_array_index(setups, struct weighed_setup,
                      GPOINTER_TO_UINT(g_hash_table_lookup(places, fresh.setup)))
            .charged_us += charged_us_of(part);
    }
    g_array_sort(setups, compare_weights);
    row->software = g_new0(struct job_software, 1);
    row->software->setups = setups;
    return row->software;
}

const GPtrArray *job_software_names(struct job_row *row, enum dimension dimension)
{
    struct job_software *software = software_of(row);
    if (software->names[dimension] || software->setups->len == 0)
        return software->names[dimension];
    GPtrArray *all = software->names[dimension] = g_ptr_array_new();
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    for (guint s = 0; s < software->setups->len; s++) {
        const GArray *names = namer_names(job_context_namer(row->context),
                                          g_array_index(software->setups, struct weighed_setup, s).setup,
                                          dimension, row->job->users->pdata[0]);
        for (guint i = 0; i < names->len; i++) {
            gpointer name = (gpointer)g_array_index(names, struct software_name, i).name;
            if (g_hash_table_add(met, name))
                g_ptr_array_add(all, name);
        }
    }
    return all;
}

/* A label is the job's if the programs that have it did the most of its work. "" if none did. */
static const char *main_label(struct job_row *row, enum dimension dimension)
{
    const GArray *setups = software_of(row)->setups;
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const char *best = NULL;
    double most_us = -1;
    for (guint s = 0; s < setups->len; s++) {
        const struct weighed_setup *part = &g_array_index(setups, struct weighed_setup, s);
        const GArray *names = namer_names(job_context_namer(row->context), part->setup, dimension, NULL);
        const char *label = names->len > 0 ? g_array_index(names, struct software_name, 0).name : "";
        double *sum_us = g_hash_table_lookup(sums, label);
        if (!sum_us)
            g_hash_table_insert(sums, (gpointer)label, sum_us = g_new0(double, 1));
        *sum_us += part->charged_us;
        best = *sum_us > most_us ? label : best;
        most_us = fmax(most_us, *sum_us);
    }
    return best;
}

const char *job_label(struct job_row *row, enum dimension dimension)
{
    const char *label = main_label(row, dimension);
    return label && *label ? label : NULL;
}

bool job_uses(struct job_row *row, const GPtrArray *patterns)
{
    const GArray *setups = software_of(row)->setups;
    for (guint i = 0; i < setups->len; i++)
        if (namer_uses(job_context_namer(row->context), g_array_index(setups, struct weighed_setup, i).setup,
                       patterns, false))
            return true;
    return false;
}

static struct value get_label(void *row, int dimension)
{
    return value_of_text(main_label(row, (enum dimension)dimension));
}

static struct value get_names(void *data, int dimension)
{
    struct job_row *row = data;
    /* Every job's report asks this, and most sites flag nothing. */
    if (dimension == BY_UNWANTED && !rules_flag_software(job_context_rules(row->context)))
        return value_of_text("");
    const GPtrArray *names = job_software_names(row, (enum dimension)dimension);
    char **joined = &row->software->joined[dimension];
    if (names && !*joined) {
        GString *text = g_string_new(NULL);
        for (guint i = 0; i < names->len; i++)
            g_string_append(g_string_append(text, i == 0                     ? ""
                                                  : dimension == BY_UNWANTED ? " "
                                                                             : ","),
                            names->pdata[i]);
        *joined = g_string_free(text, FALSE);
    }
    return value_of_text(*joined);
}

const struct field_spec job_software_fields[] = {
    {"application", KIND_TEXT, get_label, BY_APPLICATION, 0, "The one that did most of its work"},
    {"framework", KIND_TEXT, get_label, BY_FRAMEWORK, 0, "Likewise, or empty"},
    {"discipline", KIND_TEXT, get_label, BY_DISCIPLINE, 0, "Likewise"},
    {"task", KIND_TEXT, get_label, BY_TASK, 0, "Likewise: training, inference, simulation or building"},
    {"programs", KIND_TEXT, get_names, BY_PROGRAM, 0, "All that it ran, the busiest first"},
    {"modules", KIND_TEXT, get_names, BY_MODULE, 0, "The modules that those are from"},
    {"libraries", KIND_TEXT, get_names, BY_LIBRARY, 0, "Their libraries"},
    {"packages", KIND_TEXT, get_names, BY_PACKAGE, 0, "Their packages"},
    {"containers", KIND_TEXT, get_names, BY_CONTAINER, 0, "Their containers"},
    {"unwanted", KIND_TEXT, get_names, BY_UNWANTED, 0, "What the site's rules have against any of these"},
    {0},
};
