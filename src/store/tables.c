#include "store/tables.h"

#include "store/job_columns.h"

/* ROW names the struct that the columns below it are members of. */
#define AT(name, type, member)                                                                               \
    {                                                                                                        \
        name, COLUMN_##type, offsetof(ROW, member)                                                           \
    }
#define COLUMNS(...)                                                                                         \
    .row_size = sizeof(ROW), .columns = (const struct column_spec[]){__VA_ARGS__},                           \
    .column_count = sizeof((const struct column_spec[]){__VA_ARGS__}) / sizeof(struct column_spec)
#define BY_DAY .partition_by = PARTITION_OF("day")

struct stored_block head_row_block(const struct head_row *row)
{
    struct stored_block stored = row->stored;
    stored.head.first_ms = CLAMP(stored.head.first_ms, 0, TIME_MAX_MS);
    stored.head.last_ms = CLAMP(stored.head.last_ms, 0, TIME_MAX_MS);
    return stored;
}

/* clang-format off */
#define ROW struct head_row
#define ORIGIN_DAY AT("topic", ENUM, stored.head.origin.topic), AT("day", DAY, day_ms), \
                   AT("node", NAME, stored.head.origin.node), \
                   AT("cluster", NAME, stored.head.origin.cluster), \
                   AT("source", ENUM, stored.head.origin.source), \
                   AT("owner", NAME, stored.head.origin.owner)
#define HEAD ORIGIN_DAY, AT("id", INTEGER, stored.id), AT("first_ms", INTEGER, stored.head.first_ms), \
             AT("last_ms", INTEGER, stored.head.last_ms), AT("grain", ENUM, stored.grain)
const struct table_spec blocks_table = {"blocks", .key_count = 7,
    COLUMNS(HEAD,  AT("data", BYTES, data)),
    .shard_by = "node", BY_DAY};
const struct table_spec heads_view = {"blocks", .key_count = 7,
    COLUMNS(HEAD)};
const struct table_spec origin_days_view = {"blocks", .key_count = 6,
    COLUMNS(ORIGIN_DAY),
    .is_grouped = true};
const struct table_spec bounds_view = {"blocks", .key_count = 5,
    COLUMNS(AT("node", NAME, stored.head.origin.node), AT("cluster", NAME, stored.head.origin.cluster),
            AT("topic", ENUM, stored.head.origin.topic), AT("source", ENUM, stored.head.origin.source),
            AT("owner", NAME, stored.head.origin.owner), AT("min(first_ms)", INTEGER, stored.head.first_ms),
            AT("max(last_ms)", INTEGER, stored.head.last_ms)),
    .is_grouped = true};
const struct table_spec block_days_view = {"blocks", (const struct column_spec[]){{"day", COLUMN_DAY, 0}}, 1,
    sizeof(int64_t), .key_count = 1, .is_grouped = true};

#undef ROW
#define ROW struct origin
const struct table_spec origins_table = {"origins", .key_count = 5,
    COLUMNS(AT("node", NAME, node), AT("cluster", NAME, cluster), AT("topic", ENUM, topic),
            AT("source", ENUM, source), AT("owner", NAME, owner)),
    .indexes = {"cluster, owner"}};

#undef ROW
#define ROW struct day_row
const struct table_spec job_days_table = {"job_days", .key_count = 3,
    COLUMNS(AT("job", INTEGER, job), AT("day", DAY, at.day_ms), AT("node", NAME, at.node)),
    .indexes = {"node, day"}, .shard_by = "node", BY_DAY};
const struct table_spec user_days_table = {"user_days", .key_count = 3,
    COLUMNS(AT("user", NAME, name), AT("day", DAY, at.day_ms), AT("node", NAME, at.node)),
    .shard_by = "node", BY_DAY};
const struct table_spec users_view = {"user_days", .key_count = 1,
    COLUMNS(AT("user", NAME, name)),
    .is_grouped = true};
const struct table_spec allocation_days_table = {"allocation_days", .key_count = 2,
    COLUMNS(AT("ids", INTEGER, job), AT("day", DAY, at.day_ms))};
const struct table_spec forgotten_jobs_table = {"forgotten_jobs", .key_count = 3,
    COLUMNS(AT("job", INTEGER, job), AT("cluster", NAME, name), AT("day", DAY, at.day_ms))};
const struct table_spec stale_days_table = {"stale_days", .key_count = 2,
    COLUMNS(AT("node", NAME, at.node), AT("day", DAY, at.day_ms), AT("is_claimed", FLAG, is_claimed))};
const struct table_spec stale_software_table = {"stale_software", .key_count = 2,
    COLUMNS(AT("node", NAME, at.node), AT("day", DAY, at.day_ms), AT("is_claimed", FLAG, is_claimed))};
const struct table_spec stale_figures_table = {"stale_figures", .key_count = 2,
    COLUMNS(AT("day", DAY, at.day_ms), AT("last_day", DAY, until_ms), AT("is_claimed", FLAG, is_claimed))};

#undef ROW
#define ROW struct job_summary_row
const struct table_spec job_summaries_table = {"job_summaries", .key_count = 3,
    COLUMNS(AT("end_ms", INTEGER, end_ms), AT("job", INTEGER, job), AT("serial", INTEGER, serial),
            AT("length_ms", INTEGER, length_ms), AT("user", NAME, user), AT("data", BYTES, data)),
    .indexes = {"job", "user"}, .shard_by = "job", .sort_by = "job, end_ms, serial",
    .partition_by = PARTITION_OF("intDiv(end_ms, 86400000)"), .derived = &job_columns};

#undef ROW
#define ROW struct load_summary_row
const struct table_spec load_summaries_table = {"load_summaries", .key_count = 6,
    COLUMNS(AT("kind", ENUM, kind), AT("node", NAME, at.node), AT("day", DAY, at.day_ms),
            AT("cluster", NAME, cluster), AT("name", NAME, name), AT("piece", INTEGER, piece),
            AT("data", BYTES, data)),
    .shard_by = "node", BY_DAY};

#undef ROW
#define ROW struct software_day_row
const struct table_spec software_days_table = {"software_days", .key_count = 4,
    COLUMNS(AT("day", DAY, row.day_ms), AT("node", NAME, row.node), AT("job", INTEGER, row.job),
            AT("serial", INTEGER, serial), AT("cluster", NAME, row.cluster), AT("user", NAME, row.user),
            AT("project", NAME, row.project), AT("job_part", INTEGER, row.job_part),
            AT("is_batch", FLAG, row.is_batch), AT("setup", INTEGER, row.setup),
            AT("tasks", INTEGER, row.tasks), AT("threads", INTEGER, row.threads),
            AT("weight", REAL, row.weight), AT("runs", REAL, row.usage[USAGE_RUNS]),
            AT("processes", REAL, row.usage[USAGE_PROCESSES]),
            AT("core_us", REAL, row.usage[USAGE_CORE_US]), AT("cpu_us", REAL, row.usage[USAGE_CPU_US]),
            AT("node_us", REAL, row.usage[USAGE_NODE_US]), AT("gpu_us", REAL, row.usage[USAGE_GPU_US]),
            AT("job_us", REAL, row.usage[USAGE_JOB_US]),
            AT("allocated_core_us", REAL, row.usage[USAGE_ALLOCATED_CORE_US]),
            AT("allocated_gpu_us", REAL, row.usage[USAGE_ALLOCATED_GPU_US])),
    .shard_by = "node", BY_DAY};
const struct table_spec used_setups_view = {"software_days",
    (const struct column_spec[]){{"setup", COLUMN_INTEGER, 0}}, 1, sizeof(int64_t), .key_count = 1,
    .is_grouped = true};

#undef ROW
#define ROW struct setup_row
const struct table_spec setups_table = {"software_setups", .key_count = 1,
    COLUMNS(AT("id", INTEGER, id), AT("name", TEXT, parts[SETUP_NAME]),
            AT("program", TEXT, parts[SETUP_PROGRAM]), AT("script", TEXT, parts[SETUP_SCRIPT]),
            AT("binary_id", TEXT, parts[SETUP_BINARY]), AT("build_id", TEXT, parts[SETUP_BUILD]),
            AT("compiler", TEXT, parts[SETUP_COMPILER]), AT("language", TEXT, parts[SETUP_LANGUAGE]),
            AT("builder", TEXT, parts[SETUP_BUILDER]), AT("container", TEXT, parts[SETUP_CONTAINER]),
            AT("file_system", TEXT, parts[SETUP_FILE_SYSTEM]), AT("libraries", INTEGER, lists[0]),
            AT("packages", INTEGER, lists[1]), AT("modules", INTEGER, lists[2]),
            AT("functions", INTEGER, lists[3]))};

#undef ROW
#define ROW struct build_row
const struct table_spec builds_table = {"builds", .key_count = 3,
    COLUMNS(AT("day", DAY, at.day_ms), AT("node", NAME, at.node), AT("serial", INTEGER, serial),
            AT("time_ms", INTEGER, time_ms), AT("user", TEXT, user),
            AT("build_id", TEXT, parts[BUILD_ID]), AT("path", TEXT, parts[BUILD_PATH]),
            AT("host", TEXT, parts[BUILD_HOST]), AT("directory", TEXT, parts[BUILD_DIRECTORY]),
            AT("compiler", TEXT, parts[BUILD_COMPILER]), AT("modules", INTEGER, lists[0]),
            AT("libraries", INTEGER, lists[1]), AT("functions", INTEGER, lists[2])),
    .indexes = {"build_id"}, .shard_by = "node"};

#undef ROW
#define ROW struct list_row
const struct table_spec lists_table = {"software_lists", .key_count = 1,
    COLUMNS(AT("id", INTEGER, id), AT("items", TEXT, items))};

#undef ROW
#define ROW struct counter_row
const struct table_spec counters_table = {"counters", .key_count = 1,
    COLUMNS(AT("name", NAME, name), AT("number", INTEGER, number))};
const struct table_spec marks_table = {"marks", .key_count = 1,
    COLUMNS(AT("mark", NAME, name), AT("time_ms", INTEGER, number)),
    .indexes = {"time_ms"}};
const struct table_spec forgotten_table = {"forgotten", .key_count = 1,
    COLUMNS(AT("digest", NAME, name), AT("is_lifted", INTEGER, number))};

#undef ROW
#define ROW struct horizon_row
const struct table_spec horizons_table = {"horizons", .key_count = 2,
    COLUMNS(AT("thinned_day", DAY, thinned_before_ms), AT("deleted_day", DAY, deleted_before_ms))};

#undef ROW
#define ROW struct token_row
const struct table_spec tokens_table = {"tokens", .key_count = 1,
    COLUMNS(AT("id", INTEGER, token.id), AT("digest", TEXT, digest),
            AT("password_hash", TEXT, token.password_hash), AT("user", TEXT, token.user),
            AT("role", TEXT, token.role), AT("cluster", TEXT, token.cluster),
            AT("created_ms", INTEGER, token.created_ms), AT("expires_ms", INTEGER, token.expires_ms),
            AT("kind", ENUM, token.kind), AT("parent", INTEGER, token.parent)),
    .indexes = {"digest"}};

#undef ROW
#define ROW struct mail_address
const struct table_spec addresses_table = {"addresses", .key_count = 2,
    COLUMNS(AT("user", NAME, user), AT("home", NAME, home), AT("confirmed", NAME, confirmed),
            AT("pending", NAME, pending), AT("code_digest", NAME, code_digest),
            AT("asked_ms", INTEGER, asked_ms), AT("codes", INTEGER, codes))};

#undef ROW
#define ROW struct project
const struct table_spec projects_table = {"projects", .key_count = 4,
    COLUMNS(AT("name", NAME, name), AT("from_ms", INTEGER, period.from_ms), AT("cluster", NAME, cluster),
            AT("is_denied", FLAG, is_denied), AT("to_ms", INTEGER, period.to_ms),
            AT("leader", NAME, leader), AT("discipline", NAME, discipline),
            AT("cpu_hours", REAL, cpu_hours), AT("gpu_hours", REAL, gpu_hours),
            AT("publications", REAL, publications))};

#undef ROW
#define ROW struct alert
/* Should two servers ever give one id to different alerts, both are kept. */
const struct table_spec alerts_table = {"alerts", .key_count = 7,
    COLUMNS(AT("id", INTEGER, id), AT("rule", NAME, rule), AT("cluster", NAME, cluster),
            AT("user", NAME, user), AT("project", NAME, project), AT("partition_name", NAME, partition),
            AT("is_of_batch", FLAG, is_of_batch), AT("host", NAME, host),
            AT("first_ms", INTEGER, seen.from_ms), AT("last_ms", INTEGER, seen.to_ms),
            AT("jobs", NAME, jobs), AT("evidence", NAME, evidence), AT("advice", NAME, advice),
            AT("fit", NAME, fit), AT("waiting", INTEGER, waiting),
            AT("resolved_ms", INTEGER, resolved_ms))};
const struct table_spec handlings_table = {"alert_handlings", .key_count = 1,
    COLUMNS(AT("id", INTEGER, id), AT("acknowledged_ms", INTEGER, acknowledged_ms),
            AT("snoozed_until_ms", INTEGER, snoozed_until_ms), AT("handled_by", NAME, handled_by))};

#undef ROW
#define ROW struct subscription
const struct table_spec subscriptions_table = {"subscriptions", .key_count = 1,
    COLUMNS(AT("id", INTEGER, id), AT("user", NAME, user), AT("home", NAME, home),
            AT("visible", NAME, visible), AT("rules", NAME, rules), AT("cluster", NAME, cluster),
            AT("target", NAME, target), AT("digest", NAME, digest), AT("created_ms", INTEGER, created_ms),
            AT("told_id", INTEGER, told_id), AT("told_ms", INTEGER, told_ms),
            AT("rests_on_role", FLAG, rests_on_role))};

#undef ROW
#define ROW struct letter_row
const struct table_spec outbox_table = {"outbox", .key_count = 1,
    COLUMNS(AT("id", INTEGER, letter.id), AT("target", NAME, letter.target), AT("users", TEXT, users),
            AT("created_ms", INTEGER, letter.created_ms), AT("due_ms", INTEGER, due_ms),
            AT("tries", INTEGER, letter.tries), AT("text", TEXT, letter.text))};

#undef ROW
#define ROW struct imported_file_row
const struct table_spec imported_files_table = {"imported_files", .key_count = 2,
    COLUMNS(AT("path", NAME, path), AT("cluster", NAME, cluster), AT("bytes", INTEGER, file.bytes),
            AT("modified_ns", INTEGER, file.modified_ns), AT("read_bytes", INTEGER, file.offset),
            AT("lines", INTEGER, file.lines), AT("fingerprint", INTEGER, file.fingerprint))};

#undef ROW
#define ROW struct turn_row
const struct table_spec turns_table = {"turns", .key_count = 2,
    COLUMNS(AT("work", NAME, work), AT("holder", NAME, holder), AT("until_ms", INTEGER, until_ms))};

#undef ROW
#define ROW struct job_usage
const struct table_spec job_usage_table = {"job_usage", .key_count = 2,
    COLUMNS(AT("month", DAY, month_ms), AT("identity", INTEGER, identity), AT("job", INTEGER, job),
            AT("cluster", NAME, cluster), AT("user", NAME, user), AT("home", TEXT, home),
            AT("project", NAME, project), AT("partition_name", NAME, partition),
            AT("command", TEXT, command), AT("hosts", TEXT, hosts),
            AT("is_idle_session", FLAG, is_idle_session), AT("start_ms", INTEGER, time.from_ms),
            AT("end_ms", INTEGER, time.to_ms), AT("wait_ms", REAL, wait_ms),
            AT("cpu_hours", REAL, figures[0]), AT("gpu_hours", REAL, figures[1]),
            AT("mem_hours", REAL, figures[2]), AT("alloc_cpu_hours", REAL, figures[3]),
            AT("alloc_gpu_hours", REAL, figures[4]), AT("alloc_mem_hours", REAL, figures[5]),
            AT("rated_cpu_hours", REAL, figures[6]), AT("rated_gpu_hours", REAL, figures[7]),
            AT("rated_mem_hours", REAL, figures[8]), AT("rated_alloc_cpu_hours", REAL, figures[9]),
            AT("rated_alloc_gpu_hours", REAL, figures[10]),
            AT("rated_alloc_mem_hours", REAL, figures[11]), AT("energy_kwh", REAL, figures[12]),
            AT("node_hours", REAL, figures[13]), AT("jobs_begun", REAL, figures[14])),
    .shard_by = "identity", .partition_by = PARTITION_OF("month")};

#undef ROW
#define ROW struct node_hour
const struct table_spec node_hours_table = {"node_hours", .key_count = 4,
    COLUMNS(AT("day", DAY, time_ms), AT("cluster", NAME, cluster), AT("node", NAME, node),
            AT("time_ms", INTEGER, time_ms), AT("sampled_ms", REAL, sampled_ms),
            AT("cpu_pct", REAL, cpu_pct), AT("memory_kib", REAL, memory_kib),
            AT("gpu_pct", REAL, gpu_pct), AT("gpu_memory_kib", REAL, gpu_memory_kib)),
    .shard_by = "node", BY_DAY};
/* clang-format on */

/* A reader finds no block that the indexes lack. */
#define INDEXES                                                                                              \
    &origins_table, &job_days_table, &user_days_table, &allocation_days_table, &forgotten_jobs_table
/* A day is stale until its summaries are written. */
#define SUMMARIES                                                                                            \
    &lists_table, &setups_table, &builds_table, &software_days_table, &job_summaries_table,                  \
        &load_summaries_table, &stale_days_table, &stale_software_table
/* No id is used twice, and nothing is noted as done before it is. */
#define STATE                                                                                                \
    &counters_table, &horizons_table, &forgotten_table, &tokens_table, &addresses_table, &projects_table,    \
        &outbox_table, &alerts_table, &handlings_table, &subscriptions_table, &marks_table,                  \
        &imported_files_table

const struct table_spec *const common_tables[] = {INDEXES, SUMMARIES, STATE, NULL};
const struct table_spec *const shared_tables[] = {
    INDEXES, &blocks_table, SUMMARIES, &job_usage_table, &node_hours_table, &stale_figures_table,
    STATE,   &turns_table,  NULL};
