import { apiUrl, useQuery } from "../api";
import { clusterName, duration } from "../format";
import { chartWidth } from "../parts/Chart";
import { RangePicker } from "../parts/controls";
import { type Curve, CurveCharts } from "../parts/CurveCharts";
import { Figure } from "../parts/Figure";
import { fieldsFor, jobLink, type JobRow, JobTable } from "../parts/JobTable";
import { LoadChart, LoadTotals, recordedPart, refreshOf, sizeText, useLoad } from "../parts/LoadCharts";
import { Loaded, Notice } from "../parts/Loaded";
import { Card, Page } from "../parts/Page";
import { PAGE_ROWS } from "../parts/Table";
import { change, link, type Route } from "../route";
import { asked, carried, fixed, type Range, rangeOf, seconds } from "../time";
import { isStaff, useViewer } from "../viewer";

const COLUMNS = ["job", "user", "cmd", "start", "runtime", "outcome", "cpu-avg", "res-peak", "gpu-avg", "findings"];

const NO_JOBS = "None ran here in this time. Choose a longer one.";
const CROWDED_OUT = "The latest jobs are all of other clusters' nodes with this name. Choose an earlier time.";

interface Props {
  host: string;
  cluster?: string;
  range: Range;
}

function Cards({ host, cluster, range }: Props) {
  const curves = useQuery<Curve[]>(
    apiUrl("curves", {
      ...asked(range),
      by: "card",
      host,
      cluster,
      width: chartWidth(1 / 8),
      fmt: "name,at,step,gpu,gpumem,gpu_peak,gpumem_peak",
    }),
    refreshOf(range),
  );
  return (
    <Card title="Cards">
      <Loaded query={curves} empty="Its cards sent no readings in this time.">
        {(rows) => <CurveCharts curves={rows} system={host} span={range} onZoom={(span) => change(fixed(span))} />}
      </Loaded>
    </Card>
  );
}

/** Each job is a bar in the first lane that is free at its start. */
function Lanes({ jobs, host, range }: Props & { jobs: JobRow[] }) {
  const share = (time: unknown) =>
    Math.max(0, Math.min(1, (seconds(String(time)) - range.from) / (range.to - range.from)));
  const lanes: JobRow[][] = [];
  for (const job of [...jobs].reverse()) {
    const lane = lanes.find((taken) => share(taken.at(-1)?.end) + 0.004 <= share(job.start));
    if (lane) lane.push(job);
    else lanes.push([job]);
  }
  return (
    <Figure title="Jobs over time" system={host} span={range}>
      <div class="lanes" aria-hidden>
        {lanes.map((lane, index) => (
          <div key={index}>
            {lane.map((job) => (
              <a
                key={`${job.job} ${job.end}`}
                href={jobLink(job)}
                tabIndex={-1}
                title={`${job.job}: ${job.cmd} of ${String(job.user)}, ${duration(job.runtime as number)}`}
                style={{ left: `${100 * share(job.start)}%`, width: `${100 * (share(job.end) - share(job.start))}%` }}
              >
                {share(job.end) - share(job.start) > 0.07 && String(job.user)}
              </a>
            ))}
          </div>
        ))}
      </div>
    </Figure>
  );
}

function NodeJobs(props: Props) {
  const { host, cluster, range } = props,
    viewer = useViewer();
  const jobs = useQuery<JobRow[]>(
    apiUrl("jobs", {
      ...asked(range),
      user: "-",
      host,
      cluster,
      whole: true,
      sort: "-start",
      limit: PAGE_ROWS,
      fmt: fieldsFor(COLUMNS),
    }),
    refreshOf(range),
  );
  return (
    <Card
      title={isStaff(viewer) ? "Jobs" : "Your jobs here"}
      tools={
        jobs.answer?.hasMore && (
          <a href={link("jobs", { user: "-", host, cluster, ...carried(range) })}>These are the latest; see all</a>
        )
      }
    >
      <Loaded query={jobs} empty={NO_JOBS}>
        {(all, { hasMore }) => {
          // The server cannot be asked for the cluster that has no name, so it answers for them all.
          const rows = cluster ? all : all.filter((row) => !row.cluster);
          if (rows.length === 0) return <Notice>{hasMore ? CROWDED_OUT : NO_JOBS}</Notice>;
          return (
            <>
              <Lanes
                {...props}
                jobs={rows}
                range={{ ...range, from: Math.max(range.from, hasMore ? seconds(String(all.at(-1)?.start)) : 0) }}
              />
              <JobTable rows={rows} columns={COLUMNS} />
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

export function Node({ name: host, parameters }: Route) {
  const range = rangeOf(parameters, "day"),
    load = useLoad(range, { host, cluster: parameters.cluster });
  const cluster = load.answer?.data[0]?.cluster,
    viewer = useViewer();
  const rows = load.answer?.data.filter((row) => row.cluster === cluster) ?? [];
  const props = {
    host,
    cluster: parameters.cluster ?? cluster ?? undefined,
    range: { ...range, ...recordedPart(rows, range) },
  };
  return (
    <Page
      title={host}
      tools={<RangePicker range={range} />}
      about={
        rows.length > 0 && (
          <>
            <a href={link("cluster", carried(range), cluster)}>{clusterName(cluster)}</a> · {sizeText(rows)}
            {" · "}
            <a href={link("uptime", { host, cluster })}>Its outages</a>
          </>
        )
      }
    >
      <Loaded
        query={load}
        hasRange
        empty="This node sent no samples in this time. Check its name, or choose a longer time."
      >
        {() => (
          <>
            <Card title="Load" tools={<LoadTotals rows={rows} />}>
              <LoadChart rows={rows} system={host} span={range} />
            </Card>
            {viewer.user && rows.some((row) => row.cards > 0) && <Cards {...props} />}
            {viewer.user ? (
              <NodeJobs {...props} />
            ) : (
              <Notice>
                <a href={link("login")}>Log in</a> to see cards and jobs.
              </Notice>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
