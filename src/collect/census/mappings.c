#include "collect/census/mappings.h"

#include "base/order.h"
#include "base/times.h"
#include "software/list.h"

enum {
    LONGEST_CHAIN = 4096,
    LONGEST_PATH = 2048,
    MOST_CHAINS = 1 << 18,
    MOST_PATH_BYTES = 16 << 20,
    /* With more than this many chains, those that are not in use go at once. */
    FEW_CHAINS = 4096,
    SWEEP_PERIOD_MS = 10 * MINUTE_MS,
    KEPT_UNUSED_MS = DAY_MS,
};

struct mappings {
    GHashTable *files, *chains;
    size_t path_bytes;
    guint chains_after_sweep;
    int64_t round_ms; /* when the last sweep was. What has been used since has this time */
};

static guint file_hash(gconstpointer data)
{
    const struct file_key *key = data;
    uint64_t hash = hash_step(key->inode, key->generation), word = 0;
    for (const char *at = key->path.at; at < key->path.end;
         at += MIN(sizeof word, (size_t)(key->path.end - at))) {
        memcpy(&word, at, MIN(sizeof word, (size_t)(key->path.end - at)));
        hash = hash_step(hash, word);
    }
    return (guint)hash;
}

static bool have_one_path(const struct file_key *left, const struct file_key *right)
{
    return left->role == right->role && cursor_left(left->path) == cursor_left(right->path) &&
           memcmp(left->path.at, right->path.at, cursor_left(left->path)) == 0;
}

static gboolean file_equal(gconstpointer a, gconstpointer b)
{
    const struct file_key *left = a, *right = b;
    return left->inode == right->inode && left->generation == right->generation && have_one_path(left, right);
}

static void file_free(gpointer data)
{
    struct code_file *file = data;
    for (struct file_facts *facts = file->facts, *next = NULL; facts; facts = next) {
        next = facts->next;
        g_strfreev(facts->texts);
        g_free(facts);
    }
    g_free(file);
}

static guint chain_hash(gconstpointer data)
{
    const struct chain *chain = data;
    return (guint)hash_step((uintptr_t)chain->before, (uintptr_t)chain->file);
}

static gboolean chain_equal(gconstpointer a, gconstpointer b)
{
    const struct chain *left = a, *right = b;
    return left->before == right->before && left->file == right->file;
}

struct mappings *mappings_new(void)
{
    struct mappings *mappings = g_new(struct mappings, 1);
    *mappings = (struct mappings){g_hash_table_new_full(file_hash, file_equal, file_free, NULL),
                                  g_hash_table_new_full(chain_hash, chain_equal, g_free, NULL),
                                  .round_ms = time_monotonic()};
    return mappings;
}

void mappings_free(struct mappings *mappings)
{
    g_hash_table_unref(mappings->chains);
    g_hash_table_unref(mappings->files);
    g_free(mappings);
}

static struct code_file *add_file(struct mappings *mappings, const struct file_key *key)
{
    size_t length = cursor_left(key->path);
    struct code_file *file = g_malloc0(sizeof *file + length + 1);
    file->key = *key;
    file->key.path = cursor_over(memcpy(file + 1, key->path.at, length), length);
    mappings->path_bytes += length;
    g_hash_table_add(mappings->files, file);
    return file;
}

/* Programs are always taken, since each has a process that is counted elsewhere. */
static bool can_extend(const struct mappings *mappings, const struct chain *chain, const struct file_key *key)
{
    if (chain->length >= LONGEST_CHAIN || cursor_left(key->path) > LONGEST_PATH ||
        g_hash_table_size(mappings->chains) >= MOST_CHAINS || mappings->path_bytes >= MOST_PATH_BYTES)
        return false;
    for (; chain; chain = chain->before)
        if (have_one_path(&chain->file->key, key))
            return false;
    return true;
}

struct chain *mappings_extend(struct mappings *mappings, struct chain *chain, const struct file_key *key)
{
    struct code_file *file = g_hash_table_lookup(mappings->files, key);
    struct chain *longer =
        file ? g_hash_table_lookup(mappings->chains, &(struct chain){.before = chain, .file = file}) : NULL;
    if (!longer && chain && !can_extend(mappings, chain, key))
        return chain;
    if (!longer) {
        file = file ? file : add_file(mappings, key);
        const char *name = file_name(file->key.path.at);
        longer = g_new(struct chain, 1);
        *longer = (struct chain){chain,
                                 file,
                                 chain ? chain->program : file,
                                 hash_step(chain ? chain->hash : 0,
                                           (uint64_t)file_hash(key) << 32 | g_str_hash(file->key.path.at)),
                                 chain ? chain->length + 1 : 1,
                                 (chain && chain->has_mpi) ||
                                     (key->role == FILE_LIBRARY && g_str_has_prefix(name, "libmpi")),
                                 .asked_uid = -1};
        g_hash_table_add(mappings->chains, longer);
    }
    longer->used_ms = mappings->round_ms;
    return longer;
}

void mappings_keep(struct mappings *mappings, struct chain *chain)
{
    if (chain)
        chain->used_ms = mappings->round_ms + 1;
}

bool mappings_need_sweep(const struct mappings *mappings)
{
    return time_monotonic() - mappings->round_ms >= SWEEP_PERIOD_MS ||
           g_hash_table_size(mappings->chains) >=
               mappings->chains_after_sweep + MAX(FEW_CHAINS, mappings->chains_after_sweep / 2);
}

static void pass_on_use(gpointer data, gpointer value, gpointer unused)
{
    (void)value;
    (void)unused;
    struct chain *chain = data;
    int64_t used_ms = chain->used_ms;
    for (chain->file->used_ms = MAX(chain->file->used_ms, used_ms);
         (chain = chain->before) && chain->used_ms < used_ms;) {
        chain->used_ms = used_ms;
        chain->file->used_ms = MAX(chain->file->used_ms, used_ms);
    }
}

struct sweep {
    struct mappings *mappings;
    int64_t chains_since_ms, files_since_ms;
};

static gboolean is_unused_chain(gpointer chain, gpointer value, gpointer sweep)
{
    (void)value;
    return ((const struct chain *)chain)->used_ms < ((const struct sweep *)sweep)->chains_since_ms;
}

static gboolean is_unused_file(gpointer data, gpointer value, gpointer context)
{
    (void)value;
    const struct code_file *file = data;
    const struct sweep *sweep = context;
    bool is_unused = file->used_ms < sweep->files_since_ms;
    for (const struct file_facts *facts = file->facts; facts; facts = facts->next)
        is_unused &= !facts->is_awaited;
    sweep->mappings->path_bytes -= is_unused ? cursor_left(file->key.path) : 0;
    return is_unused;
}

void mappings_sweep(struct mappings *mappings)
{
    int64_t kept_ms = mappings->round_ms + 1, old_ms = mappings->round_ms - KEPT_UNUSED_MS;
    /* A chain is quick to make again, while a file would be read again. */
    struct sweep sweep = {mappings, kept_ms,
                          g_hash_table_size(mappings->files) > FEW_CHAINS ? kept_ms : old_ms};
    g_hash_table_foreach(mappings->chains, pass_on_use, NULL);
    g_hash_table_foreach_remove(mappings->chains, is_unused_chain, &sweep);
    g_hash_table_foreach_remove(mappings->files, is_unused_file, &sweep);
    mappings->chains_after_sweep = g_hash_table_size(mappings->chains);
    mappings->round_ms = MAX(kept_ms, time_monotonic());
}

struct file_facts *file_facts_of(const struct code_file *file, int64_t uid)
{
    struct file_facts *facts = file->facts;
    while (facts && facts->uid != uid)
        facts = facts->next;
    return facts;
}

const char *file_fact(const struct file_facts *facts, enum file_fact fact)
{
    return facts && facts->texts && *facts->texts[fact] ? facts->texts[fact] : NULL;
}
