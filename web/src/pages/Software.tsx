import { apiUrl, literally, useQuery } from "../api";
import { capital, count, percent } from "../format";
import { chosen, RangePicker, Select, Tabs, TextFilter } from "../parts/controls";
import { Figure } from "../parts/Figure";
import { Loaded } from "../parts/Loaded";
import { Card, Page, Tag } from "../parts/Page";
import { type Column, offsetOf, PAGE_ROWS, Pager, Table } from "../parts/Table";
import { changed, link, type Route } from "../route";
import { carried, DAY, iso, rangeOf } from "../time";
import { isStaff, useViewer } from "../viewer";

const KINDS = Object.fromEntries(
  "program application framework module library package container compiler language"
    .split(" ")
    .map((kind) => [kind, capital(kind)]),
);
const BREAKDOWNS = { user: "By user", project: "By project", size: "By size", month: "By month" };
type Breakdown = keyof typeof BREAKDOWNS;

type Row = Record<"runs" | "jobs" | "users" | "core_hours" | "cpu_hours" | "gpu_hours" | "share", number | null> &
  Record<"name" | "version" | Breakdown, string | null> & { unwanted: unknown };

const FIGURES = {
  core_hours: "Core-hours",
  share: "Share of all use",
  cpu_hours: "CPU-hours",
  gpu_hours: "GPU-hours",
  jobs: "Jobs",
  runs: "Runs",
  users: "Users",
};

function figures(rows: Row[]): Column<Row>[] {
  const most = Math.max(...rows.map((row) => row.core_hours ?? 0));
  return Object.entries(FIGURES).map(([field, label]) => ({
    label,
    field,
    isNumber: true,
    cell: (row) => (field === "share" ? percent : count)(row[field as keyof typeof FIGURES]),
    bar: field === "core_hours" ? (row) => (row.core_hours ?? 0) / most : undefined,
  }));
}

export function Software({ parameters }: Route) {
  const viewer = useViewer(),
    range = rangeOf(parameters, "month"),
    offset = offsetOf(parameters),
    { name } = parameters;
  const by = chosen(KINDS, parameters.by, "program"),
    per = chosen(BREAKDOWNS, parameters.per, "user") as Breakdown;
  const sort = parameters.sort ?? (name && per === "month" ? "month" : "-core_hours");
  // The census is summarised by the day.
  const days = { from: Math.floor(range.from / DAY) * DAY, to: Math.ceil(range.to / DAY) * DAY };
  const question = {
    from: iso(days.from).slice(0, 10),
    to: iso(days.to - 1).slice(0, 10),
    user: "-",
    by,
    sort,
    per: name && per,
    match: !name && parameters.match && literally(parameters.match),
    q: name && `name =~ '^${literally(name)}$'`,
  };
  const fields = `name,version,unwanted,${name ? `${per},` : ""}${Object.keys(FIGURES).join(",")}`;
  const ranking = useQuery<Row[]>(
    apiUrl("software", { ...question, offset: offset || null, limit: PAGE_ROWS, fmt: fields }),
  );
  return (
    <Page title={name ? `Software: ${name}` : "Software"} tools={<RangePicker range={range} hasHours={false} />}>
      <Card>
        <div class="tools filters">
          {name ? (
            <>
              <a class="button" href={changed({ name: null, per: null, sort: null })}>
                All software
              </a>
              <Tabs label="Breakdown" name="per" value={per} choices={BREAKDOWNS} also={{ sort: null }} />
            </>
          ) : (
            <>
              <Select label="By" name="by" value={by} choices={KINDS} />
              <TextFilter label="Name" name="match" value={parameters.match} hint="any part" />
            </>
          )}
          <span class="spacer" />
          <a
            class="button"
            download="software.csv"
            href={apiUrl("software", { ...question, fmt: `csv,header,${fields}` })}
          >
            Export CSV
          </a>
        </div>
        <Loaded
          query={ranking}
          empty={
            <>
              No such software was recorded in this time. That takes the agent, jobsight run or XALT's records; from
              Sonar's there is <a href={link("usage", { by: "command", ...carried(range) })}>usage by command</a>.
            </>
          }
        >
          {(rows, { hasMore }) => (
            <Figure
              title={name ? `${name} by ${per}` : `Core-hours by ${by}`}
              span={days}
              system={isStaff(viewer) ? "All jobs" : `Jobs that ${viewer.user} may see`}
            >
              <Table
                label="Software"
                rows={rows}
                sort={sort}
                columns={[
                  name
                    ? { label: capital(per), field: per, cell: (row) => row[per] ?? "–" }
                    : {
                        label: capital(by),
                        field: "name",
                        cell: (row) => (
                          <>
                            <a href={changed({ name: row.name, sort: null })}>{row.name ?? "–"}</a>{" "}
                            {!!row.unwanted && <Tag tone="warn">unwanted</Tag>}
                          </>
                        ),
                      },
                  rows.some((row) => row.version) && { label: "Version", cell: (row) => row.version },
                  ...figures(rows),
                ]}
              />
              <Pager offset={offset} shown={rows.length} hasMore={hasMore} />
            </Figure>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
