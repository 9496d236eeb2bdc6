/* Rows of `jobsight jobs`, and the columns that can be chosen. */
import type { ComponentChildren } from "preact";
import { count, duration, type Figure, gib, kib, percent } from "../format";
import { link } from "../route";
import { HOUR, iso, seconds, timeText } from "../time";
import { Tag } from "./Page";
import { type Column, Table } from "./Table";

export interface JobRow extends Record<string, unknown> {
  job: number;
  cluster: string | null;
  host: string;
  cmd: string;
  end: string;
  batch: boolean;
  outcome: string;
}

/** Ids come round again, and outside a queue each host has its own. */
export function jobLink(row: JobRow): string {
  return link(
    "job",
    {
      cluster: row.cluster,
      host: !row.batch && row.host,
      until: row.outcome !== "running" && iso(seconds(row.end) + HOUR),
    },
    row.job,
  );
}

export function Outcome({ outcome }: { outcome: string }) {
  const isBad = ["failed", "timeout", "out-of-memory", "node-failure"].includes(outcome);
  return <Tag tone={isBad ? "bad" : outcome === "running" ? "live" : undefined}>{outcome}</Tag>;
}

interface Kind {
  label: string;
  show: (value: never, row: JobRow) => ComponentChildren;
  isNumber?: boolean;
}

function cut(value: string | null) {
  return (
    <span class="cut" title={value ?? undefined}>
      {value ?? "–"}
    </span>
  );
}

function text(label: string): Kind {
  return { label, show: cut };
}

function figure(label: string, show: (value: Figure) => string): Kind {
  return { label, show, isNumber: true };
}

function hundreds(value: Figure): string {
  return count(value == null ? null : value / 100);
}

export const JOB_COLUMNS = new Map<string, Kind>(
  Object.entries({
    job: { label: "Job", show: (id: number, row: JobRow) => <a href={jobLink(row)}>{id}</a> },
    user: text("User"),
    name: { label: "Name", show: (name: string | null, row: JobRow) => cut(name ?? row.cmd) },
    cmd: text("Commands"),
    Account: text("Project"),
    cluster: text("Cluster"),
    partition: text("Partition"),
    host: text("Nodes"),
    start: { label: "Start (UTC)", show: timeText },
    end: { label: "End (UTC)", show: timeText },
    runtime: figure("Runtime", duration),
    outcome: { label: "Outcome", show: (outcome: string) => <Outcome outcome={outcome} /> },
    "req-cpus": figure("CPUs given", count),
    "cpu-avg": figure("Cores busy", hundreds),
    "cpu-eff": figure("CPU use", percent),
    "req-mem": figure("Memory given", kib),
    "res-peak": figure("Peak memory", gib),
    "mem-eff": figure("Memory use", percent),
    "req-gpus": figure("GPUs given", count),
    "gpu-avg": figure("GPUs busy", hundreds),
    "gpu-eff": figure("GPU use", percent),
    "gpumem-peak": figure("Peak GPU memory", gib),
    read: figure("Read", gib),
    written: figure("Written", gib),
    "wasted-cpu-hours": figure("Idle CPU-hours", count),
    "wasted-gpu-hours": figure("Idle GPU-hours", count),
    application: text("Application"),
    findings: {
      label: "Findings",
      show: (names: string | null) =>
        names && (
          <div class="tags">
            {names.split(",").map((name) => (
              <Tag key={name} tone="warn">
                {name}
              </Tag>
            ))}
          </div>
        ),
    },
  }),
);

/** For --fmt: those columns, and what a link takes. */
export function fieldsFor(columns: string[]): string {
  return [...new Set(["job", "cluster", "host", "cmd", "end", "batch", "outcome", ...columns])].join(",");
}

interface Props {
  rows: JobRow[];
  columns: string[];
  sort?: string;
  first?: Column<JobRow>;
}

export function JobTable({ rows, columns, sort, first }: Props) {
  return (
    <Table
      label="Jobs"
      rows={rows}
      sort={sort}
      isWide
      columns={[
        first ?? false,
        ...columns.map((field) => {
          const kind = JOB_COLUMNS.get(field);
          return !!kind && { ...kind, field, cell: (row: JobRow) => kind.show(row[field] as never, row) };
        }),
      ]}
    />
  );
}
