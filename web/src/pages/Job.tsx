import { apiUrl, useQuery } from "../api";
import { duration, percent, plural } from "../format";
import { ShareButton } from "../parts/controls";
import { Outcome } from "../parts/JobTable";
import { Loaded, Notice } from "../parts/Loaded";
import { Card, Page } from "../parts/Page";
import { offsetOf, PAGE_ROWS, Pager, Table } from "../parts/Table";
import { link, type Parameters, type Route } from "../route";
import { fixed, HOUR, iso, seconds, spanText } from "../time";
import { Charts } from "./job/Charts";
import { Details } from "./job/Details";
import { Findings, NextRequest } from "./job/Findings";
import { type ArrayReport, type JobProps, refreshWhileRunning, type Report } from "./job/report";
import { Request } from "./job/Request";

const MOST_NAMED_HOSTS = 4;

type Task = Record<"ArrayTaskID" | "runtime" | "cpu-eff" | "mem-eff", number | null> & { outcome: string };

function ArrayView({
  report,
  which,
  parameters,
}: {
  report: ArrayReport;
  which: Parameters;
  parameters: Route["parameters"];
}) {
  const offset = offsetOf(parameters),
    tasks = useQuery<Task[]>(
      apiUrl("compare", {
        ...which,
        offset: offset || null,
        limit: PAGE_ROWS,
        fmt: "ArrayTaskID,outcome,runtime,cpu-eff,mem-eff",
      }),
    );
  const idOf = (task: Task) => `${report.array}_${task.ArrayTaskID}`;
  return (
    <Page title={`Array ${report.array}`} about={`${plural(report.tasks, "task")} of ${report.user}`}>
      <Findings advice={report} />
      <NextRequest advice={report} />
      <Card title="Tasks">
        <Loaded query={tasks}>
          {(rows, { hasMore }) => (
            <>
              <Table
                label="Tasks"
                rows={rows}
                columns={[
                  {
                    label: "Task",
                    cell: (task) => <a href={link("job", { cluster: parameters.cluster }, idOf(task))}>{idOf(task)}</a>,
                  },
                  { label: "Outcome", cell: (task) => <Outcome outcome={task.outcome} /> },
                  { label: "Runtime", cell: (task) => duration(task.runtime), isNumber: true },
                  { label: "CPU use", cell: (task) => percent(task["cpu-eff"]), isNumber: true },
                  { label: "Memory use", cell: (task) => percent(task["mem-eff"]), isNumber: true },
                ]}
              />
              <Pager offset={offset} shown={rows.length} hasMore={hasMore} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function endingText({ ending, signal, exit_status }: Report): string {
  const how = signal ? `was killed by signal ${signal}` : exit_status ? `failed with status ${exit_status}` : "";
  return how && `${ending ? `${ending.name}${ending.host ? ` on ${ending.host}` : ""}` : "It"} ${how}.`;
}

function JobView(props: JobProps) {
  const { report } = props,
    span = { from: seconds(report.start), to: seconds(report.end) };
  const hosts = report.hosts.slice(0, MOST_NAMED_HOSTS).map((host) => (
    <span key={host}>
      {" "}
      ·{" "}
      <a
        href={link("node", { cluster: report.cluster, ...fixed({ from: span.from - HOUR, to: span.to + HOUR }) }, host)}
      >
        {host}
      </a>
    </span>
  ));
  return (
    <Page
      title={`Job ${report.id}: ${report.name ?? report.commands[0]?.name ?? report.user}`}
      about={
        <>
          <Outcome outcome={report.outcome} /> {report.user} · {spanText(span)} · {duration(report.runtime_seconds)}
          {report.partition && ` · ${report.partition}`}
          {hosts}
          {report.hosts.length > MOST_NAMED_HOSTS && ` and ${report.hosts.length - MOST_NAMED_HOSTS} more`}
        </>
      }
      tools={
        <ShareButton pinned={{ cluster: report.cluster, until: report.state !== "running" && iso(span.to + HOUR) }} />
      }
    >
      {endingText(report) && <Notice isBad>{endingText(report)}</Notice>}
      <div class="columns">
        <Findings advice={report} />
        <div class="stack">
          <NextRequest advice={report} />
          <Request report={report} />
        </div>
      </div>
      {report.samples > 0 && <Charts {...props} />}
      <Details {...props} />
    </Page>
  );
}

export function Job({ name, parameters }: Route) {
  const which = { arg: name, cluster: parameters.cluster, host: parameters.host, to: parameters.until };
  const query = useQuery<Report | ArrayReport>(apiUrl("job", which), refreshWhileRunning),
    report = query.answer?.data;
  if (report && "array" in report) return <ArrayView report={report} which={which} parameters={parameters} />;
  if (report) return <JobView report={report} which={which} parameters={parameters} />;
  return (
    <Page title={`Job ${name}`}>
      {query.refusal?.status === 404 ? (
        <Notice isBad>
          There is no such job, or it is not yours to see. <a href={link("jobs")}>Go to your jobs</a>
        </Notice>
      ) : (
        <Loaded query={query}>{() => null}</Loaded>
      )}
    </Page>
  );
}
