/* Writes Sonar's samples and node descriptions. */
#include "simulate.h"

static void make_directory(const char *path)
{
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        die("%s: %s", path, strerror(errno));
}

/* Creates a file below the output directory, with any missing parents. */
FILE *create(const char *format, ...)
{
    char path[4096];
    va_list args;
    int root = snprintf(path, sizeof path, "%s/", options.directory);
    va_start(args, format);
    vsnprintf(path + root, sizeof path - (size_t)root, format, args);
    va_end(args);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        make_directory(path);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    if (!file)
        die("%s: %s", path, strerror(errno));
    return file;
}

void finish(FILE *file)
{
    if (ferror(file) | fclose(file))
        die("cannot write below %s: %s", options.directory, strerror(errno));
}

Text day_directory(i64 day)
{
    return format_time(day, "%Y/%m/%d");
}
const char *comma(int index)
{
    return index ? "," : "";
}

Text user_name(int user)
{
    Text text;
    snprintf(text.s, sizeof text.s, "u%04d", user + 1);
    return text;
}

static Text card_uuid(const Node *node, int card)
{
    Text text;
    u64 a = scramble((u64)(node - nodes) * CARDS + (u64)card), b = scramble(a);
    snprintf(text.s, sizeof text.s, "GPU-%08llx-%04llx-%04llx-%04llx-%012llx", a >> 32, a >> 16 & 0xffff,
             a & 0xffff, b >> 48, b & 0xffffffffffff);
    return text;
}

static i64 percent_of_card(const Node *node, i64 kib)
{
    return kib * 100 / ((i64)node->card_gib * GIB);
}

/* Sonar leaves out fields that are zero. */
void put_nonzero(FILE *out, const char *prefix, i64 value)
{
    if (value)
        fprintf(out, "%s%lld", prefix, value);
}

static void put_tenths(FILE *out, const char *prefix, i64 tenths)
{
    if (tenths)
        fprintf(out, "%s%lld", prefix, tenths / 10);
    put_nonzero(out, ".", tenths % 10);
}

/* Sonar's base 45: low digit first, taken from an alphabet of its own. */
static void put_base45(FILE *out, i64 value)
{
    fputc("(){}[]<>+-abcdefghijklmnopqrstuvwxyz!@#$%^&*_"[value % 45], out);
    while (value /= 45)
        fputc("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ~|';:.?/`"[value % 45], out);
}

/* Node-wide readings ride on the first record of a sample. */
static void put_csv_system(FILE *out, const Machine *m)
{
    static const char *const tags[] = {"\"gpuinfo=musekib", "cutil%", "tempc", "poww", "cez"};
    i64 least = m->core_ms[0] / 1000;
    for (int core = 0; core < CORES; core++)
        least = min(least, m->core_ms[core] / 1000);
    fputs(",load=", out);
    put_base45(out, least);
    for (int core = 0; core < CORES; core++)
        put_base45(out, m->core_ms[core] / 1000 - least);
    if (!m->node->card_gib)
        return;
    for (int tag = 0; tag < COUNT(tags); tag++) {
        fprintf(out, ",%s=", tags[tag]);
        for (const Card *c = m->cards; c < m->cards + CARDS; c++) {
            i64 values[] = {c->kib, c->busy, c->celsius, c->watts, c->mhz};
            fprintf(out, "%s%lld", c == m->cards ? "" : "|", values[tag]);
        }
    }
    fputc('"', out);
}

static void put_csv_cards(FILE *out, const Node *node, const Process *p)
{
    unsigned cards = cards_of(p);
    const char *quote = cards & (cards - 1) ? "\"" : "";
    i64 busy = 0;
    int count = 0;
    fprintf(out, ",%sgpus=", quote);
    for (int card = 0; card < CARDS; card++)
        if (cards >> card & 1) {
            fprintf(out, "%s%d", comma(count++), card);
            busy += p->card_busy[card];
        }
    fputs(quote, out);
    put_nonzero(out, ",gpu%=", busy);
    put_nonzero(out, ",gpumem%=", count * percent_of_card(node, p->card_kib));
    put_nonzero(out, ",gpukib=", count * p->card_kib);
}

void put_csv_sample(FILE *out, const Machine *m)
{
    char head[128];
    snprintf(head, sizeof head, "v=" SONAR_CSV_VERSION ",time=%s,host=%s", timestamp(m->now).s,
             m->node->name);
    if (m->process_count == 0) {
        fprintf(out, "%s,user=_sonar_,cmd=_heartbeat_", head);
        put_csv_system(out, m);
        fputc('\n', out);
    }
    for (const Process *p = m->processes; p < m->processes + m->process_count; p++) {
        fprintf(out, "%s,user=%s,cmd=%s,job=%d", head, user_name(p->job->user).s, command_of(p), p->job->id);
        put_nonzero(out, ",epoch=", epoch_of(m));
        fprintf(out, ",pid=%d,ppid=%d", p->pid, p->ppid);
        put_tenths(out, ",cpu%=", average_load(p));
        put_nonzero(out, ",cpukib=", p->virtual_kib);
        put_nonzero(out, ",rssanonkib=", p->resident_kib);
        if (cards_of(p))
            put_csv_cards(out, m->node, p);
        put_nonzero(out, ",cputime_sec=", p->cpu_ms / 1000);
        if (p == m->processes)
            put_csv_system(out, m);
        fputc('\n', out);
    }
}

/* Leaves three objects open. */
void open_envelope(FILE *out, const char *type, i64 when)
{
    fprintf(out,
            "{\"meta\":{\"producer\":\"sonar\",\"version\":\"" SONAR_JSON_VERSION "\"},"
            "\"data\":{\"type\":\"%s\",\"attributes\":{\"time\":\"%s\","
            "\"cluster\":\"" CLUSTER "\"",
            type, timestamp(when).s);
}

static void put_json_system(FILE *out, const Machine *m)
{
    static const int minutes[] = {1, 5, 15};
    fprintf(out, ",\"system\":{\"boot\":\"%s\",\"cpus\":[", timestamp(m->boot).s);
    for (int core = 0; core < CORES; core++)
        fprintf(out, "%s%lld", comma(core), m->core_ms[core] / 1000);
    fputc(']', out);
    if (m->node->card_gib) {
        fputs(",\"gpus\":[", out);
        for (int i = 0; i < CARDS; i++) {
            const Card *card = &m->cards[i];
            fprintf(out, "%s{\"index\":%d,\"uuid\":\"%s\"", comma(i), i, card_uuid(m->node, i).s);
            put_nonzero(out, ",\"memory\":", card->kib);
            put_nonzero(out, ",\"ce_util\":", card->busy);
            fprintf(out, ",\"temperature\":%lld,\"power\":%lld,\"ce_clock\":%lld}", card->celsius,
                    card->watts, card->mhz);
        }
        fputc(']', out);
    }
    fprintf(out, ",\"used_memory\":%lld", m->used_kib);
    for (int i = 0; i < COUNT(minutes); i++)
        fprintf(out, ",\"load%d\":%lld.%02lld", minutes[i], m->load_average[i] / 100,
                m->load_average[i] % 100);
    fputc('}', out);
}

static void put_json_process(FILE *out, const Node *node, const Process *p)
{
    fprintf(out, "{\"cmd\":\"%s\",\"pid\":%d,\"ppid\":%d", command_of(p), p->pid, p->ppid);
    put_nonzero(out, ",\"resident_memory\":", p->resident_kib);
    put_nonzero(out, ",\"virtual_memory\":", p->virtual_kib);
    put_nonzero(out, ",\"num_threads\":", p->rank == LAUNCHER ? 0 : max(0, p->job->threads - 1));
    put_tenths(out, ",\"cpu_avg\":", average_load(p));
    put_tenths(out, ",\"cpu_util\":", p->load);
    put_nonzero(out, ",\"cpu_time\":", p->cpu_ms / 1000);
    put_nonzero(out, ",\"data_read\":", p->read_kib);
    put_nonzero(out, ",\"data_written\":", p->written_kib);
    int count = 0;
    for (int card = 0; card < CARDS; card++)
        if (cards_of(p) >> card & 1) {
            fprintf(out, "%s{\"index\":%d,\"uuid\":\"%s\"", count++ ? "," : ",\"gpus\":[", card,
                    card_uuid(node, card).s);
            put_nonzero(out, ",\"gpu_util\":", p->card_busy[card]);
            fprintf(out, ",\"gpu_memory\":%lld,\"gpu_memory_util\":%lld}", p->card_kib,
                    percent_of_card(node, p->card_kib));
        }
    fputs(count ? "]}" : "}", out);
}

void put_json_sample(FILE *out, const Machine *m)
{
    open_envelope(out, "sample", m->now);
    fprintf(out, ",\"node\":\"%s\"", m->node->name);
    put_json_system(out, m);
    for (int i = 0; i < m->process_count; i++) {
        const Process *p = &m->processes[i];
        if (i > 0 && p->job == p[-1].job) {
            fputc(',', out);
        } else {
            fprintf(out, "%s{\"job\":%d,\"user\":\"%s\"", i ? "]}," : ",\"jobs\":[", p->job->id,
                    user_name(p->job->user).s);
            put_nonzero(out, ",\"epoch\":", epoch_of(m));
            fputs(",\"processes\":[", out);
        }
        put_json_process(out, m->node, p);
    }
    fputs(m->process_count ? "]}]}}}\n" : "}}}\n", out);
}

/* The fields shared by old-style sysinfo and the cluster configuration. */
static void put_node_summary(FILE *out, const Node *node)
{
    fprintf(out, "\"hostname\":\"%s\",\"description\":\"2x%d AMD Simulated, %d GiB", node->name, CORES / 2,
            memory_gib(node));
    if (node->card_gib)
        fprintf(out, ", %dx NVIDIA Sim%d @ %dGiB", CARDS, node->card_gib, node->card_gib);
    fprintf(out, "\",\"cpu_cores\":%d,\"mem_gb\":%d", CORES, memory_gib(node));
    if (node->card_gib)
        fprintf(out, ",\"gpu_cards\":%d,\"gpumem_gb\":%d", CARDS, CARDS * node->card_gib);
}

void write_sysinfo(const Node *node, i64 when)
{
    FILE *out = create("%s/%ssysinfo-%s.json", day_directory(when).s, options.json ? "0+" : "", node->name);
    if (options.json) {
        open_envelope(out, "sysinfo", when);
        fprintf(out,
                ",\"node\":\"%s\",\"os_name\":\"Linux\",\"os_release\":\"5.14.0\","
                "\"architecture\":\"x86_64\",\"sockets\":2,\"cores_per_socket\":%d,"
                "\"threads_per_core\":1,\"cpu_model\":\"AMD Simulated\",\"memory\":%lld",
                node->name, CORES / 2, (i64)memory_gib(node) * GIB);
        for (int card = 0; node->card_gib && card < CARDS; card++)
            fprintf(out,
                    "%s{\"index\":%d,\"uuid\":\"%s\",\"manufacturer\":\"NVIDIA\","
                    "\"model\":\"NVIDIA Sim%d\",\"memory\":%lld,\"power_limit\":300}",
                    card ? "," : ",\"cards\":[", card, card_uuid(node, card).s, node->card_gib,
                    (i64)node->card_gib * GIB);
        fputs(node->card_gib ? "]}}}\n" : "}}}\n", out);
    } else {
        fprintf(out, "{\"version\":\"" SONAR_CSV_VERSION "\",\"timestamp\":\"%s\",", timestamp(when).s);
        put_node_summary(out, node);
        fputs("}\n", out);
    }
    finish(out);
}

void write_config(void)
{
    FILE *out = create("config.json");
    fputs("{\"name\":\"" CLUSTER "\",\"description\":\"Simulated cluster\",\"nodes\":[", out);
    for (int i = 0; i < node_count; i++) {
        fprintf(out, "%s\n {", comma(i));
        put_node_summary(out, &nodes[i]);
        fputs(nodes[i].card_gib ? "}" : ",\"cross_node_jobs\":true}", out);
    }
    fputs("\n]}\n", out);
    finish(out);
}
