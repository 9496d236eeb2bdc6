import { apiUrl, useQuery } from "../api";
import { capital, clusterName, count, duration, groups, percent, sum } from "../format";
import { Chart } from "../parts/Chart";
import { chosen, RangePicker, Select, Tabs } from "../parts/controls";
import { Figure } from "../parts/Figure";
import { Loaded } from "../parts/Loaded";
import { Card, Facts, Page } from "../parts/Page";
import { offsetOf, PAGE_ROWS, Pager, Table } from "../parts/Table";
import { change, link, type Route } from "../route";
import { asked, carried, DAY, fixed, type Range, rangeOf, seconds } from "../time";
import { isStaff, useViewer } from "../viewer";

const MEASURES = { cpu: "CPU", gpu: "GPU", mem: "Memory" };
type Measure = keyof typeof MEASURES;
const UNITS = { cpu: "Core-hours", gpu: "GPU-hours", mem: "GiB-hours" };
const KEYS = Object.fromEntries(
  "user project cluster partition node card discipline application framework task command"
    .split(" ")
    .map((key) => [key, capital(key)]),
);

type Row = Record<
  `${"" | "alloc_"}${Measure}_hours` | `${Measure}_eff` | "jobs" | "jobs_begun" | "users" | "wait",
  number | null
> &
  Record<"name" | "cluster" | "period", string | null>;

interface Props {
  range: Range;
  measure: Measure;
  system: string;
}

function Daily({ range, measure, system }: Props) {
  const days = useQuery<Row[]>(
    apiUrl("usage", {
      ...asked(range),
      quick: true,
      by: "cluster",
      per: "day",
      fmt: `period,name,jobs_begun,${measure}_hours,alloc_${measure}_hours`,
    }),
  );
  return (
    <Loaded query={days}>
      {(rows) => {
        // A part of a day would look like a fall.
        const found = new Map(groups(rows, (row) => seconds(row.period ?? ""))),
          all = [...found.keys()];
        const whole = all.filter((day) => day >= range.from && day + DAY <= range.to),
          shown = whole.length > 1 ? whole : all;
        const first = shown[0] ?? 0;
        const starts = Array.from({ length: ((shown.at(-1) ?? 0) - first) / DAY + 1 }, (_, day) => first + day * DAY);
        const line = (figure: (row: Row) => number | null) =>
          starts.map((day) => (found.has(day) ? sum(found.get(day) ?? [], figure) : null));
        const used = (row: Row) => row[`${measure}_hours`],
          given = (row: Row) => row[`alloc_${measure}_hours`];
        return (
          rows.length > 0 && (
            <Card
              title="Day by day"
              tools={
                <Facts
                  isLarge
                  facts={[
                    [`${UNITS[measure]} used`, count(sum(rows, used))],
                    sum(rows, given) > 0 && ["Allocated", count(sum(rows, given))],
                    ["Jobs begun", count(sum(rows, (row) => row.jobs_begun))],
                  ]}
                />
              }
            >
              <Chart
                title={`${UNITS[measure]} a day`}
                system={system}
                span={{ from: first, to: first + starts.length * DAY }}
                steps={starts.map((from) => ({ from, to: from + DAY }))}
                format={count}
                top={0.1}
                down={starts.map((day) => (found.has(day) ? 0 : 1))}
                downLabel="No records"
                onZoom={(span) => change(fixed(span))}
                lines={[
                  { label: "Used", colour: "series-1", isFilled: true, values: line(used) },
                  ...(sum(rows, given) > 0
                    ? [{ label: "Allocated", colour: "series-2", isDashed: true, values: line(given) }]
                    : []),
                ]}
              />
            </Card>
          )
        );
      }}
    </Loaded>
  );
}

function Name({ row: { name, cluster }, by, range }: { row: Row; by: string; range: Range }) {
  if (!name) return <span class="about">{by === "cluster" ? clusterName(name) : `No known ${by}`}</span>;
  const filter = { user: { user: name }, project: { user: "-", project: name }, command: { user: "-", program: name } }[
    by
  ];
  const target = filter
    ? link("jobs", { ...filter, cluster, ...carried(range) })
    : (by === "node" || by === "cluster") && link(by, { cluster, ...carried(range) }, name);
  return target ? <a href={target}>{name}</a> : <>{name}</>;
}

export function Usage({ parameters }: Route) {
  const viewer = useViewer(),
    range = rangeOf(parameters, "week"),
    offset = offsetOf(parameters);
  const by = chosen(KEYS, parameters.by, isStaff(viewer) ? "user" : "command");
  const measure = chosen(MEASURES, parameters.measure, "cpu") as Measure,
    sort = parameters.sort ?? `-${measure}_hours`;
  const question = { ...asked(range), quick: true, by, sort },
    system = isStaff(viewer) ? "All jobs" : `Jobs that ${viewer.user} may see`;
  const ranking = useQuery<Row[]>(apiUrl("usage", { ...question, offset: offset || null, limit: PAGE_ROWS }));
  return (
    <Page
      title="Usage"
      tools={
        <>
          <Tabs label="Resource" name="measure" value={measure} choices={MEASURES} also={{ sort: null }} />
          <RangePicker range={range} hasHours={false} />
        </>
      }
    >
      <Daily range={range} measure={measure} system={system} />
      <Card
        title="Ranking"
        tools={
          <>
            <Select label="By" name="by" value={by} choices={KEYS} />
            <a class="button" download="usage.csv" href={apiUrl("usage", { ...question, fmt: "csv,header,all" })}>
              Export CSV
            </a>
          </>
        }
      >
        <Loaded query={ranking} hasRange empty="No jobs ran in this time. Choose a longer one.">
          {(rows, { hasMore }) => {
            const most = Math.max(...rows.map((row) => row[`${measure}_hours`] ?? 0));
            const figure = (
              label: string,
              field: Exclude<keyof Row, "name" | "cluster" | "period">,
              format = count,
            ) => ({ label, field, isNumber: true, cell: (row: Row) => format(row[field]) });
            return (
              <Figure title={`${UNITS[measure]} by ${by}`} system={system} span={range}>
                <Table
                  label="Ranking"
                  rows={rows}
                  sort={sort}
                  columns={[
                    { label: capital(by), field: "name", cell: (row) => <Name row={row} by={by} range={range} /> },
                    rows.some((row) => row.cluster !== rows[0]?.cluster) && {
                      label: "Cluster",
                      cell: (row) => row.cluster,
                    },
                    { ...figure("Used", `${measure}_hours`), bar: (row) => (row[`${measure}_hours`] ?? 0) / most },
                    figure("Allocated", `alloc_${measure}_hours`),
                    figure("Efficiency", `${measure}_eff`, percent),
                    figure("Jobs", "jobs"),
                    by !== "user" && figure("Users", "users"),
                    figure("Median wait", "wait", duration),
                  ]}
                />
                <Pager offset={offset} shown={rows.length} hasMore={hasMore} />
              </Figure>
            );
          }}
        </Loaded>
      </Card>
    </Page>
  );
}
