import { apiUrl, literally, useQuery } from "../api";
import { chosen, Menu, RangePicker, Select, Tabs, TextFilter } from "../parts/controls";
import { fieldsFor, JOB_COLUMNS, type JobRow, JobTable } from "../parts/JobTable";
import { Loaded } from "../parts/Loaded";
import { Card, Page } from "../parts/Page";
import { offsetOf, PAGE_ROWS, Pager } from "../parts/Table";
import { adjust, change, changed, link, type Route, toggled } from "../route";
import { asked, rangeOf } from "../time";
import { isStaff, useViewer } from "../viewer";

const USUAL_COLUMNS = "job,user,name,start,runtime,outcome,cpu-eff,mem-eff,gpu-eff,wasted-cpu-hours,findings";

const KINDS = { all: "All", running: "Running", failed: "Failed", findings: "With findings", gpu: "With GPUs" };
const CONDITIONS: Record<string, string> = {
  running: "outcome = 'running'",
  failed: "outcome =~ 'fail|timeout|memory'",
  findings: "findings =~ '.'",
  gpu: "gpu-job",
};

/** What tells a job from others with its id. */
function keyOf({ job, cluster, batch, host }: JobRow): string {
  return [job, cluster, batch ? "" : host].join("@");
}

function compareLink(picked: string[]): string {
  const parts = (index: number) => picked.map((key) => key.split("@")[index] ?? "");
  const [clusters = [], hosts = []] = [1, 2].map((index) => [...new Set(parts(index))]);
  return link("compare", {
    jobs: parts(0).join(","),
    cluster: clusters.length === 1 && clusters[0],
    host: !hosts.includes("") && hosts.join(","),
  });
}

function ColumnChooser({ columns }: { columns: string[] }) {
  return (
    <Menu label="Columns">
      <div class="checks">
        {[...JOB_COLUMNS].slice(1).map(([field, { label }]) => (
          <label key={field}>
            <input
              type="checkbox"
              checked={columns.includes(field)}
              onChange={() =>
                change({
                  columns: [...JOB_COLUMNS.keys()].filter((other) => toggled(columns, field).includes(other)).join(","),
                })
              }
            />
            {label}
          </label>
        ))}
      </div>
      <a href={changed({ columns: null })}>The usual ones</a>
    </Menu>
  );
}

export function Jobs({ parameters }: Route) {
  const viewer = useViewer(),
    range = rangeOf(parameters, "month"),
    offset = offsetOf(parameters);
  const user = parameters.user ?? viewer.user,
    isOwn = user === viewer.user,
    kind = chosen(KINDS, parameters.kind, "all");
  const columns = (parameters.columns ?? USUAL_COLUMNS)
    .split(",")
    .filter((field) => JOB_COLUMNS.has(field) && (field !== "user" || !isOwn || parameters.columns));
  const conditions = [
    CONDITIONS[kind],
    parameters.program && `cmd =~ '(?i)${literally(parameters.program)}'`,
    parameters.q,
  ].filter((condition) => condition);
  const sort = parameters.sort ?? "-start",
    picked = parameters.picked?.split(",") ?? [];
  const question = {
    ...asked(range),
    user,
    cluster: parameters.cluster,
    host: parameters.host,
    account: parameters.project,
    whole: true,
    unsampled: true,
    sort,
    q: conditions.length > 1 ? `(${conditions.join(") and (")})` : conditions[0],
  };
  const jobs = useQuery<JobRow[]>(
    apiUrl("jobs", { ...question, offset: offset || null, limit: PAGE_ROWS, fmt: fieldsFor(columns) }),
    () => (range.name && isOwn ? 60_000 : 0),
  );
  const pick = {
    label: "Compare",
    cell: (row: JobRow) => (
      <input
        type="checkbox"
        aria-label={`Compare job ${row.job}`}
        checked={picked.includes(keyOf(row))}
        onChange={() => adjust({ picked: toggled(picked, keyOf(row)).join(",") })}
      />
    ),
  };
  return (
    <Page
      title={isOwn ? "Your jobs" : user === "-" ? "All jobs" : `Jobs of ${user}`}
      tools={<RangePicker range={range} pinned={{ user }} />}
    >
      <Card>
        <div class="tools filters">
          <Tabs
            label="Whose"
            name="user"
            value={isOwn ? "" : (user ?? "")}
            choices={{ "": "Mine", "-": isStaff(viewer) ? "Everyone's" : "All that I may see" }}
          />
          <span class="spacer" />
          {picked.length > 1 && (
            <a class="button main" href={compareLink(picked)}>
              Compare {picked.length} jobs
            </a>
          )}
          <ColumnChooser columns={columns} />
          <a
            class="button"
            download="jobs.csv"
            href={apiUrl("jobs", { ...question, fmt: `csv,header,${columns.join(",")}` })}
          >
            Export CSV
          </a>
        </div>
        <div class="tools filters">
          <Select label="Show" name="kind" value={kind} choices={KINDS} />
          {isStaff(viewer) && (
            <TextFilter label="User" name="user" cleared="-" value={user === "-" ? "" : parameters.user} />
          )}
          <TextFilter label="Program" name="program" value={parameters.program} />
          <TextFilter label="Nodes" name="host" value={parameters.host} hint="c[1-4]" />
          {["cluster", "project"].map(
            (name) =>
              parameters[name] && (
                <a key={name} class="button" href={changed({ [name]: null })}>
                  Not only {parameters[name]}
                </a>
              ),
          )}
          <TextFilter label="Condition" name="q" value={parameters.q} hint="runtime > 1h and cpu-eff < 25%" />
        </div>
        <Loaded
          query={jobs}
          hasRange
          empty={
            <>
              No jobs match. Choose a longer time, or fewer filters.
              {isOwn && isStaff(viewer) && (
                <>
                  {" "}
                  <a href={changed({ user: "-", range: range.name && "week" })}>Show everyone's</a>.
                </>
              )}
            </>
          }
        >
          {(rows, { hasMore }) => (
            <>
              <JobTable
                rows={rows}
                sort={sort}
                first={pick}
                columns={columns.filter(
                  (field) =>
                    parameters.columns ||
                    field === "name" ||
                    sort.endsWith(field) ||
                    rows.some((row) => row[field] != null),
                )}
              />
              <Pager offset={offset} shown={rows.length} hasMore={hasMore} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
