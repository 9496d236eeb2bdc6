#include "collect/census/readers.h"

#include "base/times.h"
#include "collect/census/reader.h"
#include "collect/process_reading.h"

#include <inttypes.h>

enum {
    MOST_RUNNING = 4,
    FILES_IN_QUESTION = 32,
    MOST_WAITING_FILES = 16384,
    /* A conda environment on a cold parallel file system can take this long. */
    PATIENCE_MS = MINUTE_MS,
    /* A process of a user's must not outlast their job for long. */
    IDLE_LIFE_MS = SECOND_MS,
    /* Other people's files are seldom overwritten in place. */
    RECHECK_MS = HOUR_MS,
    LONGEST_WAIT_MS = 100,
};

struct asked_file {
    struct code_file *file;
    int64_t pid;
};

struct reader {
    int64_t uid, gid;
    char *groups;
    struct helper *helper;
    GArray *waiting; /* of struct asked_file. The first are in the question that is out */
    guint out_count;
    int64_t active_ms; /* when it was last asked, or answered */
};

struct readers {
    struct sysroot *root;
    bool switches_users;
    GPtrArray *all;
    int64_t failures;
};

static void reader_free(gpointer data)
{
    struct reader *reader = data;
    helper_free(reader->helper);
    g_array_unref(reader->waiting);
    g_free(reader->groups);
    g_free(reader);
}

struct readers *readers_new(struct sysroot *root, bool switches_users)
{
    struct readers *readers = g_new(struct readers, 1);
    *readers = (struct readers){root, switches_users, g_ptr_array_new_with_free_func(reader_free), 0};
    return readers;
}

void readers_free(struct readers *readers)
{
    g_ptr_array_unref(readers->all);
    g_free(readers);
}

/* Those of the process or, if it is gone, of a parent that is the same user's. */
static char *groups_of(struct sysroot *root, const struct file_user *user)
{
    const int64_t pids[] = {user->pid, user->parent_pid};
    struct cursor text;
    for (size_t i = 0; i < G_N_ELEMENTS(pids); i++) {
        if (!process_read_file(root, pids[i], "status", &text) || keyed_number(text, "Uid:") != user->uid ||
            !cursor_find(&text, "\nGroups:"))
            continue;
        struct cursor line = cursor_until(&text, '\n');
        return g_strndup(line.at, cursor_left(line));
    }
    return g_strdup("");
}

static struct reader *reader_for(struct readers *readers, const struct file_user *user)
{
    for (guint i = 0; i < readers->all->len; i++)
        if (((struct reader *)readers->all->pdata[i])->uid == user->uid)
            return readers->all->pdata[i];
    struct reader *reader = g_new(struct reader, 1);
    *reader = (struct reader){user->uid,
                              user->gid < 0 ? user->uid : user->gid,
                              groups_of(readers->root, user),
                              helper_new(reader_answer, NULL, true),
                              g_array_new(FALSE, FALSE, sizeof(struct asked_file)),
                              0,
                              0};
    g_autofree char *uid = g_strdup_printf("%" PRId64, reader->uid),
                    *gid = g_strdup_printf("%" PRId64, reader->gid);
    if (readers->switches_users)
        helper_set_program(reader->helper, (char *[]){READER_NAME, uid, gid, reader->groups, NULL});
    g_ptr_array_add(readers->all, reader);
    return reader;
}

void readers_want(struct readers *readers, struct chain *chain, const struct file_user *user,
                  int64_t stale_before_ms)
{
    struct reader *reader = NULL;
    int64_t now_ms = 0;
    for (;
         readers->root->live && chain && (chain->asked_uid != user->uid || chain->asked_ms < stale_before_ms);
         chain = chain->before) {
        struct code_file *file = chain->file;
        struct file_facts *facts = file_facts_of(file, user->uid);
        chain->asked_uid = user->uid;
        chain->asked_ms = now_ms = now_ms ? now_ms : time_monotonic();
        bool may_change = facts && (facts->owner == user->uid || facts->version == 0);
        if (file->key.role == FILE_PACKAGE || *file->key.path.at != '/' ||
            (facts && (facts->is_awaited ||
                       facts->checked_ms >= (may_change ? stale_before_ms : stale_before_ms - RECHECK_MS))))
            continue;
        reader = reader ? reader : reader_for(readers, user);
        if (reader->waiting->len >= MOST_WAITING_FILES)
            continue;
        if (!facts) {
            facts = g_new(struct file_facts, 1);
            *facts = (struct file_facts){file->facts, user->uid, .owner = -1};
            file->facts = facts;
        }
        facts->is_awaited = true;
        facts->checked_ms = now_ms;
        /* A program goes before libraries, since it is the likeliest to be replaced. */
        g_array_insert_vals(reader->waiting, chain->before ? reader->waiting->len : reader->out_count,
                            &(struct asked_file){file, user->pid}, 1);
    }
}

bool chain_is_awaited(const struct chain *chain, int64_t uid)
{
    for (; chain; chain = chain->before) {
        const struct file_facts *facts = file_facts_of(chain->file, uid);
        if (facts && facts->is_awaited)
            return true;
    }
    return false;
}

/* What was known of a file that has gone since still holds for the runs of it. */
static void take_facts(struct file_facts *facts, GVariant *answers, gsize index)
{
    guint64 version = 0;
    gint64 owner = -1;
    g_auto(GStrv) texts = NULL;
    g_variant_get_child(answers, index, "(tx^aay)", &version, &owner, &texts);
    if (g_strv_length(texts) != FILE_FACTS)
        return;
    g_strfreev(facts->texts);
    facts->texts = g_steal_pointer(&texts);
    facts->version = version;
    facts->owner = owner;
}

/* With no answer, the files stay unknown until they are next checked. */
static void close_question(struct reader *reader, struct cursor answer)
{
    g_autoptr(GBytes) bytes = g_bytes_new(answer.at, cursor_left(answer));
    g_autoptr(GVariant) answers =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(READER_ANSWER), bytes, FALSE));
    for (guint i = 0; i < reader->out_count; i++) {
        struct file_facts *facts =
            file_facts_of(g_array_index(reader->waiting, struct asked_file, i).file, reader->uid);
        facts->is_awaited = false;
        if (i < g_variant_n_children(answers))
            take_facts(facts, answers, i);
    }
    g_array_remove_range(reader->waiting, 0, reader->out_count);
    reader->out_count = 0;
    reader->active_ms = time_monotonic();
}

static void ask(struct reader *reader)
{
    GVariantBuilder files;
    g_variant_builder_init(&files, G_VARIANT_TYPE(READER_QUESTION));
    reader->out_count = MIN(reader->waiting->len, FILES_IN_QUESTION);
    for (guint i = 0; i < reader->out_count; i++) {
        const struct asked_file *asked = &g_array_index(reader->waiting, struct asked_file, i);
        const struct file_key *key = &asked->file->key;
        g_variant_builder_add(&files, "(yxtt^ay)", (guchar)key->role, (gint64)asked->pid, (guint64)key->inode,
                              (guint64)file_facts_of(asked->file, reader->uid)->version, key->path.at);
    }
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_builder_end(&files));
    reader->active_ms = time_monotonic();
    if (!helper_send(reader->helper,
                     &(struct question){.data = g_variant_get_data(all), .length = g_variant_get_size(all)}))
        close_question(reader, cursor_of(""));
}

static void hear(struct readers *readers, struct reader *reader, int wait_ms)
{
    struct cursor answer = cursor_of("");
    enum helper_outcome outcome = helper_await(reader->helper, wait_ms, &answer);
    if (outcome == HELPER_IS_SILENT && time_monotonic() - reader->active_ms < PATIENCE_MS)
        return;
    if (outcome != HELPER_ANSWERED) {
        helper_give_up(reader->helper);
        readers->failures++;
    }
    close_question(reader, answer);
}

static int64_t go_on(struct readers *readers, int wait_ms)
{
    int64_t next_ms = INT32_MAX;
    guint running = 0;
    /* One that is slow keeps no other user waiting. */
    for (guint i = 0; i < readers->all->len; i++) {
        const struct reader *reader = readers->all->pdata[i];
        running += reader->out_count > 0 && time_monotonic() - reader->active_ms < SECOND_MS;
    }
    for (guint i = 0; i < readers->all->len; i++) {
        struct reader *reader = readers->all->pdata[i];
        if (reader->out_count > 0)
            hear(readers, reader, wait_ms);
        if (reader->out_count == 0 && reader->waiting->len > 0 && running++ < MOST_RUNNING)
            ask(reader);
        int64_t since_ms = time_monotonic() - reader->active_ms;
        bool is_over = reader->waiting->len == 0 && since_ms >= IDLE_LIFE_MS;
        if (is_over)
            helper_give_up(reader->helper);
        if (is_over && helper_has_no_process(reader->helper))
            g_ptr_array_remove_index(readers->all, i--);
        else
            next_ms = MIN(next_ms, reader->waiting->len > 0 ? MIN(2 + since_ms / 2, LONGEST_WAIT_MS)
                                   : is_over                ? MIN(since_ms - IDLE_LIFE_MS + 10, MINUTE_MS)
                                                            : IDLE_LIFE_MS - since_ms);
    }
    return next_ms;
}

int64_t readers_go_on(struct readers *readers)
{
    return go_on(readers, 0);
}

static bool any_is_awaited(const struct readers *readers)
{
    for (guint i = 0; i < readers->all->len; i++)
        if (((const struct reader *)readers->all->pdata[i])->waiting->len > 0)
            return true;
    return false;
}

void readers_finish(struct readers *readers, int64_t patience_ms)
{
    for (int64_t until_ms = time_monotonic() + patience_ms;
         any_is_awaited(readers) && time_monotonic() < until_ms;)
        go_on(readers, LONGEST_WAIT_MS);
}

int64_t readers_failures(const struct readers *readers)
{
    return readers->failures;
}
