import { apiUrl, useQuery } from "../../api";
import { bytes, capital, count, duration, kib, percent, sum } from "../../format";
import { chosen, Tabs } from "../../parts/controls";
import { Loaded, Notice } from "../../parts/Loaded";
import { Card, Facts, Tag } from "../../parts/Page";
import { offsetOf, PAGE_ROWS, Pager, Table } from "../../parts/Table";
import { link } from "../../route";
import { iso, seconds } from "../../time";
import { type JobProps, refreshWhileRunning } from "./report";

function Commands({ report: { commands } }: JobProps) {
  const whole = sum(commands, (command) => command.cpu_seconds);
  if (commands.length === 0) return <Notice>No sample caught this job, so its commands are not known.</Notice>;
  return (
    <Table
      label="Commands"
      rows={commands.slice(0, PAGE_ROWS)}
      columns={[
        { label: "Command", cell: (row) => row.name },
        { label: "Processes", cell: (row) => count(row.processes), isNumber: true },
        { label: "Peak of the largest", cell: (row) => bytes(row.memory_peak_bytes), isNumber: true },
        {
          label: "CPU time",
          cell: (row) => duration(row.cpu_seconds),
          isNumber: true,
          bar: (row) => (row.cpu_seconds ?? 0) / whole,
        },
      ]}
    />
  );
}

type Run = Record<
  "depth" | "pid" | "count" | "duration" | "cputime" | "res-peak" | "status" | "signal",
  number | null
> &
  Record<"cmd" | "host" | "start" | "state", string | null>;

function Processes({ report, which, parameters }: JobProps) {
  const offset = offsetOf(parameters);
  const runs = useQuery<Run[]>(
    apiUrl("runs", {
      ...which,
      arg: null,
      job: report.job,
      user: report.user,
      tree: true,
      from: iso(seconds(report.start) - 1),
      offset: offset || null,
      limit: PAGE_ROWS,
      fmt: "depth,cmd,pid,count,host,start,duration,cputime,res-peak,state,status,signal",
    }),
    () => refreshWhileRunning(report),
  );
  const ending = ({ signal, status, state }: Run) =>
    signal || status ? <Tag tone="bad">{signal ? `signal ${signal}` : `status ${status}`}</Tag> : state;
  return (
    <Loaded query={runs} empty="Its processes were not recorded one by one. That takes the agent, or jobsight run.">
      {(rows, { hasMore }) => (
        <>
          <Table
            label="Process tree"
            rows={rows}
            columns={[
              {
                label: "Process",
                cell: (row) => (
                  <span
                    class={row.depth ? "child" : undefined}
                    style={{ marginLeft: `${Math.min(20, Math.max(0, (row.depth ?? 0) - 1))}em` }}
                  >
                    {row.cmd}
                    {(row.count ?? 1) > 1 && ` × ${count(row.count)}`}
                  </span>
                ),
              },
              { label: "Pid", cell: (row) => row.pid, isNumber: true },
              report.hosts.length > 1 && { label: "Node", cell: (row) => row.host },
              { label: "Start (UTC)", cell: (row) => row.start?.slice(11, 19) },
              { label: "Duration", cell: (row) => duration(row.duration), isNumber: true },
              { label: "CPU time", cell: (row) => duration(row.cputime), isNumber: true },
              { label: "Peak memory", cell: (row) => kib(row["res-peak"]), isNumber: true },
              { label: "Ending", cell: ending },
            ]}
          />
          <Pager offset={offset} shown={rows.length} hasMore={hasMore} />
        </>
      )}
    </Loaded>
  );
}

function Software({ report: { software } }: JobProps) {
  if (!software) return <Notice>Its software was not recorded. That takes the agent, or jobsight run.</Notice>;
  return (
    <div class="listed">
      <Facts
        facts={Object.entries(software).map(
          ([name, value]) => !!value?.length && [capital(name), [value].flat().join(", ")],
        )}
      />
    </div>
  );
}

type Fit = Record<"takes" | "nodes" | "spare" | "gpuspare" | "wait" | "estimate" | "gpumem", number | null> &
  Record<"cluster" | "description" | "partitions", string | null> & { hosts: string[]; "ran-here": boolean };

function nodesText({ hosts, nodes }: Fit): string {
  return `${hosts[0]}${nodes && nodes > 1 ? ` and ${count(nodes - 1)} more` : ""}`;
}

function Fits({ which }: JobProps) {
  const fits = useQuery<Fit[]>(apiUrl("fit", which));
  return (
    <Loaded query={fits} empty="No type of node that the site has described would hold it.">
      {(rows) => (
        <Table
          label="Where it would fit"
          isWide
          rows={rows}
          columns={[
            {
              label: "Cluster",
              cell: (row) => <a href={link("cluster", {}, row.cluster)}>{row.cluster ?? "This site"}</a>,
            },
            {
              label: "Nodes",
              cell: (row) => (
                <>
                  {row.partitions ?? nodesText(row)} {row["ran-here"] && <Tag>ran on this type</Tag>}
                </>
              ),
            },
            { label: "Each has", cell: (row) => row.description },
            rows.some((row) => row.gpumem) && { label: "Card", cell: (row) => kib(row.gpumem || null), isNumber: true },
            { label: "It would take", cell: (row) => `${count(row.takes)} of ${count(row.nodes)}`, isNumber: true },
            { label: "Free lately", cell: (row) => percent(row.gpuspare ?? row.spare), isNumber: true },
            { label: "Usual wait", cell: (row) => duration(row.wait), isNumber: true },
            rows.some((row) => row.estimate) && {
              label: "Estimate",
              cell: (row) => duration(row.estimate),
              isNumber: true,
            },
          ]}
        />
      )}
    </Loaded>
  );
}

const TABS = { commands: "Commands", processes: "Process tree", software: "Software", fit: "Where it would fit" };
const VIEWS = { commands: Commands, processes: Processes, software: Software, fit: Fits };

export function Details(props: JobProps) {
  const tab = chosen(TABS, props.parameters.tab, "commands") as keyof typeof VIEWS,
    View = VIEWS[tab];
  return (
    <Card title="Details" tools={<Tabs label="Details" name="tab" value={tab} choices={TABS} />}>
      <View {...props} />
    </Card>
  );
}
