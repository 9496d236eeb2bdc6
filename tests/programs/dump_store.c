/* Prints every record of every block of a store as a line of JSON. */
#include "base/json_write.h"
#include "model/block.h"
#include "store/catalog.h"

#include <stdio.h>

static void print_record(const struct block *block, const struct table *table, size_t series, size_t row)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(line);
    json_open_object(json);
    json_put_string(json_key(json, "source"), source_name(block->head.origin.source));
    json_put_string(json_key(json, "cluster"), block->head.origin.cluster);
    json_put_string(json_key(json, "node"), block->head.origin.node);
    json_put_integer(json_key(json, "kind"), table->kind);
    json_put_integer(json_key(json, "time"), block->times[table->ticks[row]]);
    for (const struct column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        size_t index = metric_is_key(column->metric) ? series : row;
        if (column->values[index] == UNKNOWN)
            continue;
        json_key(json, metric_name(column->metric));
        if (metric_is_text(column->metric))
            json_put_string(json, column_text(block, column->values, index));
        else
            json_put_integer(json, column->values[index]);
    }
    json_close_object(json);
    puts(line->str);
}

int main(int argc, char **argv)
{
    g_autoptr(Catalog) catalog =
        argc == 2 ? catalog_open_store(argv[1], NULL, (struct catalog_trouble){0}, NULL) : NULL;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));
    for (guint i = 0; catalog && i < catalog_origins(catalog)->len; i++)
        catalog_list(catalog, &g_array_index(catalog_origins(catalog), struct origin, i), ALL_TIME, entries);
    for (guint i = 0; i < entries->len; i++) {
        g_autoptr(Block) block = catalog_load(catalog, &g_array_index(entries, struct catalog_entry, i));
        if (!block || !block_unpack_all(block, NULL))
            return 1;
        for (const struct table *table = block->tables; table < block->tables + block->table_count; table++)
            for (size_t series = 0; series < table->series_count; series++)
                for (int64_t row = table->starts[series]; row < table->starts[series + 1]; row++)
                    print_record(block, table, series, (size_t)row);
    }
    return catalog ? 0 : 1;
}
