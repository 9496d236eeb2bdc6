/* The rows of `jobsight overview`, as charts and totals. */
import { apiUrl, type Query, useQuery } from "../api";
import { count, percent, sum, uptime } from "../format";
import { change, type Parameters } from "../route";
import { asked, fixed, HOUR, type Range, seconds, type Span } from "../time";
import { Chart, chartWidth } from "./Chart";
import { Notice } from "./Loaded";
import { Facts } from "./Page";

export const RESOURCES = { cpu: "CPU", res: "Memory", gpu: "GPU", gpumem: "GPU memory" };
export type Resource = keyof typeof RESOURCES;

export type Load = Record<Resource | `${Resource}_peak` | "pending" | "cpu_hours" | "gpu_hours", number | null> &
  Record<"nodes" | "up" | "down" | "cores" | "cards", number> & {
    cluster: string | null;
    host: string | null;
    start: string;
    end: string;
  };

export function refreshOf(range: Range): (() => number) | undefined {
  return range.name && (() => (range.name === "6h" ? 30_000 : 300_000));
}

export function useLoad(range: Range, filter: Parameters = {}): Query<Load[]> {
  return useQuery(
    apiUrl("overview", { ...asked(range), ...filter, width: Math.max(800, chartWidth()) }),
    refreshOf(range),
  );
}

function stepOf(row: Load): Span {
  return { from: seconds(row.start), to: seconds(row.end) };
}

function hoursOf(row: Load): number {
  return (seconds(row.end) - seconds(row.start)) / HOUR;
}

interface Props {
  rows: Load[];
  system: string;
  span: Span;
}

/** The time before the first record gets no room. */
export function recordedPart(rows: Load[], span: Span): Span {
  return { from: seconds(rows[0]?.start ?? "") || span.from, to: seconds(rows.at(-1)?.end ?? "") || span.to };
}

function common({ rows, system, span }: Props) {
  return {
    system,
    steps: rows.map(stepOf),
    span: recordedPart(rows, span),
    onZoom: (part: Span) => change(fixed(part)),
  };
}

function downShares(rows: Load[]): number[] {
  return rows.map((row) => (row.nodes ? 1 - row.up / row.nodes : 0));
}

export function LoadChart(props: Props) {
  if (props.rows.every((row) => row.cores === 0))
    return (
      <Notice>
        The size of these nodes is not known, and so neither is how full they were. Import Sonar's sysinfo or a
        configuration, or run the agent.
      </Notice>
    );
  const lines = Object.entries(RESOURCES)
    .map(([key, label], index) => ({
      label,
      colour: `series-${index + 1}`,
      isDashed: index % 2 === 1,
      values: props.rows.map((row) => row[key as Resource]),
      peaks: props.rows.map((row) => row[`${key as Resource}_peak`]),
    }))
    .filter((line, index) => index === 0 || line.values.some((value) => value !== null));
  return (
    <Chart
      {...common(props)}
      title="Share of capacity in use"
      lines={lines}
      format={percent}
      top={100}
      down={downShares(props.rows)}
      height={220}
    />
  );
}

export function UpChart(props: Props) {
  return (
    <Chart
      {...common(props)}
      title="Nodes up"
      format={count}
      ticks="whole"
      height={110}
      down={downShares(props.rows)}
      top={Math.max(...props.rows.map((row) => row.nodes))}
      lines={[{ label: "Nodes up", colour: "series-1", isFilled: true, values: props.rows.map((row) => row.up) }]}
    />
  );
}

export function ClusterCharts(props: Props) {
  const pending = props.rows.map((row) => row.pending);
  return (
    <>
      <LoadChart {...props} />
      <div class="columns">
        <UpChart {...props} />
        {pending.some((value) => value !== null) && (
          <Chart
            {...common(props)}
            title="Queue"
            format={count}
            ticks="whole"
            height={110}
            lines={[{ label: "Jobs waiting", colour: "series-6", isFilled: true, values: pending }]}
          />
        )}
      </div>
    </>
  );
}

export function LoadTotals({ rows }: { rows: Load[] }) {
  const last = rows.at(-1),
    nodeHours = sum(rows, (row) => row.nodes * hoursOf(row));
  const used = (key: "cpu_hours" | "gpu_hours") =>
    rows.every((row) => row[key] === null) ? null : sum(rows, (row) => row[key]);
  if (!last) return null;
  return (
    <Facts
      isLarge
      facts={[
        last.nodes > 1 && [
          "Nodes up",
          <span class={last.down ? "alarm" : undefined}>
            {count(last.nodes - last.down)} of {count(last.nodes)}
          </span>,
        ],
        last.nodes === 1 && ["State", last.down ? <span class="alarm">Down</span> : "Up"],
        nodeHours > 0 && ["Uptime", uptime((sum(rows, (row) => row.up * hoursOf(row)) / nodeHours) * 100)],
        ["Core-hours used", count(used("cpu_hours"))],
        last.cards > 0 && ["GPU-hours used", count(used("gpu_hours"))],
        last.pending !== null && [
          "Mean queue",
          count(sum(rows, (row) => (row.pending ?? 0) * hoursOf(row)) / sum(rows, hoursOf)),
        ],
      ]}
    />
  );
}

export function sizeText(rows: Load[]): string {
  const last = rows.at(-1);
  return [last?.cores && `${count(last.cores)} cores`, last?.cards && `${count(last.cards)} GPUs`]
    .filter(Boolean)
    .join(" · ");
}
