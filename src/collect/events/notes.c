#include "collect/events/notes.h"

#include "base/order.h"
#include "base/times.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* A note counts once, and once more for each 4 KiB. */
    BYTES_PER_TOKEN = 4096,
    TOKENS_PER_SECOND = 1000,
    MOST_TOKENS = 5000,
    MOST_IN_DRAIN = 8192,
    /* Before Linux 5.4 at most 128 connections wait. */
    MANY = 32,
    /* Connections whose note has yet to come: */
    MOST_SILENT = 256,
    MOST_SILENT_OF_USER = 32,
    LONGEST_SILENCE_US = 2 * MICRO,
};

struct connection {
    int fd;
    struct ucred peer;
    int64_t accepted_us;
};

struct allowance {
    int64_t used; /* in millionths of a token */
    int64_t at_us;
};

struct notes {
    GArray *listeners, *silent;
    int epoll_fd;
    GHashTable *allowances; /* by uid */
    guint last_count;
    int64_t refused;
};

void heard_note_gather(const struct heard_note *note, enum note_tag tag, GString *texts)
{
    for (struct cursor rest = cursor_over(g_bytes_get_data(note->items, NULL), g_bytes_get_size(note->items));
         !cursor_done(rest);) {
        struct cursor item = cursor_until(&rest, '\0');
        if (cursor_char(&item, (char)tag))
            g_string_append_len(texts, item.at, (gssize)cursor_left(item) + 1);
    }
}

const char *heard_note_text(const struct heard_note *note, enum note_tag tag)
{
    for (struct cursor rest = cursor_over(g_bytes_get_data(note->items, NULL), g_bytes_get_size(note->items));
         !cursor_done(rest);) {
        struct cursor item = cursor_until(&rest, '\0');
        if (cursor_char(&item, (char)tag))
            return item.at;
    }
    return NULL;
}

bool heard_note_parse(struct heard_note *note, const char *packet, size_t length)
{
    struct note_head head;
    if (length <= sizeof head || packet[length - 1] != '\0')
        return false;
    memcpy(&head, packet, sizeof head);
    note->time_us = head.time_us;
    note->parent_pid = MAX(0, head.parent_pid);
    note->items =
        head.version == NOTE_VERSION ? g_bytes_new(packet + sizeof head, length - sizeof head) : NULL;
    return note->items != NULL;
}

int notes_bind(const char *name)
{
    struct sockaddr_un address;
    unsigned length = note_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (bind(fd, (const struct sockaddr *)&address, length) == 0 && listen(fd, INT16_MAX) == 0))
        return fd;
    close(fd);
    return -1;
}

char *notes_address_of_run(int64_t pid)
{
    /* Runs in other PID namespaces may share the network's. */
    g_autofree char *pids = g_file_read_link("/proc/self/ns/pid", NULL);
    return g_strdup_printf("jobsight-run-%x-%" PRId64, g_str_hash(pids ? pids : ""), pid);
}

static void close_at(gpointer fd)
{
    close(*(const int *)fd);
}

struct notes *notes_new(GArray *listeners)
{
    g_array_set_clear_func(listeners, close_at);
    if (listeners->len == 0) {
        g_array_unref(listeners);
        return NULL;
    }
    struct notes *notes = g_new(struct notes, 1);
    *notes = (struct notes){listeners,
                            g_array_new(FALSE, FALSE, sizeof(struct connection)),
                            epoll_create1(EPOLL_CLOEXEC),
                            g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            0,
                            0};
    g_array_set_clear_func(notes->silent, close_at);
    for (guint i = 0; i < listeners->len; i++)
        epoll_ctl(notes->epoll_fd, EPOLL_CTL_ADD, g_array_index(listeners, int, i),
                  &(struct epoll_event){.events = EPOLLIN});
    return notes;
}

void notes_free(struct notes *notes)
{
    if (!notes)
        return;
    g_array_unref(notes->listeners);
    g_array_unref(notes->silent);
    g_hash_table_unref(notes->allowances);
    close(notes->epoll_fd);
    g_free(notes);
}

int notes_fd(const struct notes *notes)
{
    return notes->epoll_fd;
}

static bool is_within_limit(struct notes *notes, uid_t uid, size_t bytes, int64_t now_us)
{
    struct allowance *allowance = g_hash_table_lookup(notes->allowances, GUINT_TO_POINTER(uid));
    if (!allowance)
        g_hash_table_insert(notes->allowances, GUINT_TO_POINTER(uid),
                            allowance = g_new0(struct allowance, 1));
    int64_t cost = (1 + (int64_t)bytes / BYTES_PER_TOKEN) * MICRO;
    *allowance = (struct allowance){
        MAX(0, allowance->used - MIN(now_us - allowance->at_us, HOUR_MS * 1000) * TOKENS_PER_SECOND), now_us};
    bool has_room = allowance->used + cost <= (int64_t)MOST_TOKENS * MICRO;
    allowance->used += has_room ? cost : 0;
    return has_room;
}

/* False if nothing has come yet. Descriptors that are sent along are dropped by the kernel. */
static bool receive(struct notes *notes, const struct connection *connection, char *buffer, int64_t now_us,
                    GArray *heard)
{
    ssize_t length = recv(connection->fd, buffer, NOTE_MAX_BYTES, MSG_DONTWAIT | MSG_TRUNC);
    if (length < 0 && errno == EAGAIN)
        return false;
    /* A hook that does not trust us hangs up. */
    if (length <= 0)
        return true;
    struct heard_note note = {
        .pid = connection->peer.pid, .uid = connection->peer.uid, .gid = connection->peer.gid};
    if (length > NOTE_MAX_BYTES || note.pid <= 0 ||
        !is_within_limit(notes, connection->peer.uid, (size_t)length, now_us) ||
        !heard_note_parse(&note, buffer, (size_t)length)) {
        notes->refused++;
        return true;
    }
    int64_t latest_us = time_since_boot_us();
    note.time_us = CLAMP(note.time_us, connection->accepted_us - MINUTE_MS * 1000, latest_us);
    g_array_append_val(heard, note);
    return true;
}

static bool may_stay_silent(const struct notes *notes, uid_t uid)
{
    guint of_user = 0;
    for (guint i = 0; i < notes->silent->len; i++)
        of_user += g_array_index(notes->silent, struct connection, i).peer.uid == uid;
    return notes->silent->len < MOST_SILENT && of_user < MOST_SILENT_OF_USER;
}

static void clear_note(gpointer note)
{
    g_bytes_unref(((struct heard_note *)note)->items);
}

GArray *notes_drain(struct notes *notes)
{
    /* Only the pages that notes fill take memory. */
    static char buffer[NOTE_MAX_BYTES];
    GArray *heard = g_array_new(FALSE, FALSE, sizeof(struct heard_note));
    g_array_set_clear_func(heard, clear_note);
    int64_t now_us = time_since_boot_us();
    for (guint i = notes->silent->len; i-- > 0;) {
        const struct connection *connection = &g_array_index(notes->silent, struct connection, i);
        if (receive(notes, connection, buffer, now_us, heard) ||
            now_us - connection->accepted_us > LONGEST_SILENCE_US)
            g_array_remove_index_fast(notes->silent, i);
    }
    notes->last_count = 0;
    for (guint i = 0; i < notes->listeners->len; i++) {
        struct connection connection = {.accepted_us = now_us};
        for (guint count = 0;
             count < MOST_IN_DRAIN && (connection.fd = accept4(g_array_index(notes->listeners, int, i), NULL,
                                                               NULL, SOCK_CLOEXEC)) >= 0;
             count++, notes->last_count++) {
            if (getsockopt(connection.fd, SOL_SOCKET, SO_PEERCRED, &connection.peer,
                           &(socklen_t){sizeof connection.peer}) == 0 &&
                !receive(notes, &connection, buffer, now_us, heard) &&
                may_stay_silent(notes, connection.peer.uid))
                g_array_append_val(notes->silent, connection);
            else
                close(connection.fd);
        }
    }
    g_array_sort(heard, order_int64);
    return heard;
}

bool notes_are_many(const struct notes *notes)
{
    return notes && notes->last_count >= MANY;
}

int64_t notes_refused(const struct notes *notes)
{
    return notes->refused;
}
