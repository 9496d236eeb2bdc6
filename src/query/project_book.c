#include "query/project_book.h"

#include "store/projects.h"

struct project_book *project_book_new(struct catalog *catalog)
{
    GError *failure = NULL;
    struct project_book *book = g_new(struct project_book, 1);
    *book = (struct project_book){projects_read(catalog_database(catalog), &failure),
                                  g_hash_table_new(g_str_hash, g_str_equal)};
    catalog_note_failure(catalog, failure);
    for (guint i = book->all->len; i-- > 0;) {
        struct project *project = &g_array_index(book->all, struct project, i);
        g_hash_table_insert(book->firsts, (gpointer)project->name, project);
    }
    return book;
}

void project_book_free(struct project_book *book)
{
    if (!book)
        return;
    g_array_unref(book->all);
    g_hash_table_unref(book->firsts);
    g_free(book);
}

const struct project *project_book_first(const struct project_book *book, const char *account)
{
    g_autofree char *name = account && book->all->len > 0 ? g_ascii_strdown(account, -1) : NULL;
    return name ? g_hash_table_lookup(book->firsts, name) : NULL;
}

const struct project *project_book_next(const struct project_book *book, const struct project *row)
{
    return row < &g_array_index(book->all, struct project, book->all->len - 1) && row[1].name == row->name
               ? row + 1
               : NULL;
}

bool project_is_granted_at(const struct project *row, int64_t time_ms)
{
    return !row->is_denied && time_ms >= row->period.from_ms && time_ms <= row->period.to_ms;
}

const struct project *project_book_find(const struct project_book *book, const char *account, int64_t time_ms)
{
    const struct project *first = project_book_first(book, account);
    for (const struct project *row = first; row; row = project_book_next(book, row))
        if (project_is_granted_at(row, time_ms))
            return row;
    return first;
}

bool project_is_on(const struct project *project, const char *cluster)
{
    return !*project->cluster || !*cluster || g_ascii_strcasecmp(project->cluster, cluster) == 0 ||
           (g_ascii_strncasecmp(project->cluster, cluster, strlen(project->cluster)) == 0 &&
            cluster[strlen(project->cluster)] == '.');
}

bool project_book_forbids(const struct project_book *book, const char *account, const char *cluster,
                          int64_t time_ms)
{
    bool has_grant = false;
    for (const struct project *row = project_book_first(book, account); row;
         row = project_book_next(book, row)) {
        if (project_is_granted_at(row, time_ms) && project_is_on(row, cluster))
            return false;
        has_grant |= project_is_granted_at(row, time_ms);
    }
    return has_grant;
}
