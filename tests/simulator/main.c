/* The command line. */
#include "simulate.h"

static const char usage[] =
    "usage: simulate [--preset small|month|large] [--format csv|json] [--seed N]\n"
    "                [--nodes N] [--days N] [--interval SECONDS] [--start YYYY-MM-DD]\n"
    "                [--until SECONDS-SINCE-1970] DIRECTORY";

static i64 parse_number(const char *flag, const char *text, i64 low, i64 high)
{
    char *end;
    i64 value = strtoll(text, &end, 10);
    if (end == text || *end || value < low || value > high)
        die("%s takes a number from %lld to %lld, not '%s'", flag, low, high, text);
    return value;
}

/* Counting days until the text matches needs no calendar arithmetic. */
static i64 parse_date(const char *text)
{
    for (i64 day = SONAR_EPOCH_BASE + 366 * DAY; day < SONAR_EPOCH_BASE + 29220LL * DAY; day += DAY)
        if (strcmp(format_time(day, "%Y-%m-%d").s, text) == 0)
            return day;
    die("--start takes a date from 2021-01-01 to 2099-12-31, not '%s'", text);
}

static void apply_preset(const char *name)
{
    static const struct {
        const char *name;
        int nodes, days;
    } presets[] = {{"small", 8, 2}, {"month", 64, 30}, {"large", 640, 30}};
    for (int i = 0; i < COUNT(presets); i++)
        if (strcmp(name, presets[i].name) == 0) {
            options.nodes = presets[i].nodes;
            options.days = presets[i].days;
            return;
        }
    die("--preset takes small, month or large, not '%s'", name);
}

static void parse_options(int argc, char **argv)
{
    int i = 1;
    for (; i + 1 < argc; i += 2) {
        const char *flag = argv[i], *value = argv[i + 1];
        if (strcmp(flag, "--preset") == 0)
            apply_preset(value);
        else if (strcmp(flag, "--seed") == 0)
            options.seed = parse_number(flag, value, 0, 1LL << 53);
        else if (strcmp(flag, "--nodes") == 0)
            options.nodes = parse_number(flag, value, 8, 4096);
        else if (strcmp(flag, "--days") == 0)
            options.days = parse_number(flag, value, 1, 366);
        else if (strcmp(flag, "--interval") == 0)
            options.interval = parse_number(flag, value, 5, 600);
        else if (strcmp(flag, "--until") == 0)
            options.until = parse_number(flag, value, 1, 1LL << 40);
        else if (strcmp(flag, "--start") == 0)
            options.start = value;
        else if (strcmp(flag, "--format") == 0 && (!strcmp(value, "csv") || !strcmp(value, "json")))
            options.json = strcmp(value, "json") == 0;
        else
            die("cannot use '%s %s'\n%s", flag, value, usage);
    }
    if (i != argc - 1 || argv[i][0] == '-' || argv[i][0] == '\0' || strlen(argv[i]) > 2048)
        die("name one output directory, last\n%s", usage);
    options.directory = argv[i];
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    window.start = parse_date(options.start);
    window.end = window.start + options.days * DAY;
    if (options.until)
        window.end = min(window.end, max(options.until, window.start + DAY));
    random_state = scramble((u64)options.seed);

    build_cluster();
    plant_scenes();
    plan_outages();
    int islands = (int)max(1, slurm_node_count / ISLAND_NODES);
    for (int i = 0; i < islands; i++) {
        int first = i * slurm_node_count / islands;
        plan_slurm_jobs((Island){first, (i + 1) * slurm_node_count / islands - first});
    }
    for (int node = slurm_node_count; node < node_count; node++)
        for (int card = 0; card < CARDS; card++)
            plan_card_jobs(node, card);

    for (int node = 0; node < node_count; node++)
        sample_node(&nodes[node]);
    for (i64 day = window.start; options.json && day < window.end; day += DAY)
        write_slurm_day(day);
    write_config();
    write_truth();
    printf("%lld process samples in %lld node samples\n", process_samples, node_samples);
    return 0;
}
