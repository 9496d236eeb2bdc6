/* The parts of `jobsight job --json` that the page shows. */
import type { Parameters } from "../../route";

type Figures<Key extends string> = Record<Key, number | null>;

export interface Finding {
  rule: string;
  severity: string;
  evidence: string;
  advice: string | null;
  wasted_hours: number | null;
  wasted_unit: string | null;
}

export interface Advice {
  findings: Finding[];
  verdict?: Finding | null;
  sbatch: string[];
  enough_evidence?: boolean;
}

export interface ArrayReport extends Advice {
  array: number;
  user: string;
  tasks: number;
}

export interface Report
  extends
    Advice,
    Figures<
      | "runtime_seconds"
      | "queued_seconds"
      | "cpu_avg_cores"
      | "cpu_seconds"
      | "memory_peak_bytes"
      | "cpu_efficiency_pct"
      | "memory_efficiency_pct"
      | "gpu_efficiency_pct"
      | "time_efficiency_pct"
      | "disk_read_bytes"
      | "disk_written_bytes"
      | "tcp_sent_bytes"
      | "cpu_energy_joules"
      | "gpu_energy_joules"
      | "covered_pct"
      | "exit_status"
      | "signal"
    > {
  job: number;
  id: string;
  name: string | null;
  user: string;
  cluster: string | null;
  partition: string | null;
  hosts: string[];
  start: string;
  end: string;
  state: string;
  outcome: string;
  samples: number;
  seff_difference: string | null;
  ending: { name: string; host: string | null } | null;
  request: Figures<"cpus" | "memory_bytes" | "gpus" | "time_seconds"> & { source: string | null };
  gpus: unknown[];
  commands: ({ name: string } & Figures<"processes" | "cpu_seconds" | "memory_peak_bytes">)[];
  software:
    | (Record<"application" | "framework" | "discipline" | "task", string | null> &
        Record<"programs" | "modules" | "packages" | "containers", string[]>)
    | null;
}

export interface JobProps {
  report: Report;
  /** What picks this job out from others with its id. */
  which: Parameters;
  parameters: Record<string, string>;
}

export function refreshWhileRunning(report: Report | ArrayReport): number {
  return "state" in report && report.state === "running" ? 5000 : 0;
}
