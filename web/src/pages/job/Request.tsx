import { bytes, count, duration, type Figure, percent, plural } from "../../format";
import { Card, Facts } from "../../parts/Page";
import type { Report } from "./report";

const SOURCES: Record<string, string> = {
  cgroup: "The request is its cgroup's limits.",
  affinity: "The request is the CPUs that it was bound to.",
  share: "Without a queue, the request is one user's share of the host.",
};

function Meter({ label, share, text }: { label: string; share: Figure; text: string }) {
  return (
    <>
      <b>{label}</b>
      <span class="meter" aria-hidden>
        {share != null && <i style={{ width: `${Math.min(100, share)}%` }} />}
      </span>
      <b class="number">{percent(share)}</b>
      <span class="about">{text}</span>
    </>
  );
}

export function Request({ report }: { report: Report }) {
  const { cpus, memory_bytes, gpus, time_seconds, source } = report.request;
  const joules = (report.cpu_energy_joules ?? 0) + (report.gpu_energy_joules ?? 0);
  return (
    <Card title="Used of what was requested" about={source && SOURCES[source]}>
      <div class="meters">
        <Meter
          label="CPU"
          share={report.cpu_efficiency_pct}
          text={`${count(report.cpu_avg_cores)}${cpus ? ` of ${plural(cpus, "CPU")}` : " CPUs"} busy`}
        />
        <Meter
          label="Memory"
          share={report.memory_efficiency_pct}
          text={`${bytes(report.memory_peak_bytes)}${memory_bytes ? ` of ${bytes(memory_bytes)}` : ""} at peak`}
        />
        {!!gpus && <Meter label="GPU" share={report.gpu_efficiency_pct} text={`of ${plural(gpus, "card")}`} />}
        {!!time_seconds && (
          <Meter
            label="Time"
            share={report.time_efficiency_pct}
            text={`${duration(report.runtime_seconds)} of ${duration(time_seconds)}`}
          />
        )}
      </div>
      <Facts
        facts={[
          ["CPU time", duration(report.cpu_seconds)],
          report.queued_seconds !== null && ["Waited", duration(report.queued_seconds)],
          report.disk_read_bytes !== null && ["Read", bytes(report.disk_read_bytes)],
          report.disk_written_bytes !== null && ["Written", bytes(report.disk_written_bytes)],
          report.tcp_sent_bytes !== null && ["Sent", bytes(report.tcp_sent_bytes)],
          joules > 0 && ["Energy", `${count(joules / 3600)} Wh`],
          [
            "Evidence",
            report.samples
              ? `${plural(report.samples, "sample")}, ${percent(report.covered_pct)} of its time`
              : "Accounting alone",
          ],
        ]}
      />
      {report.seff_difference && <p class="about">{report.seff_difference}</p>}
    </Card>
  );
}
