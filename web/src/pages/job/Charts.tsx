import { apiUrl, useQuery } from "../../api";
import { capital } from "../../format";
import { chartWidth } from "../../parts/Chart";
import { chosen, Tabs } from "../../parts/controls";
import { type Curve, CurveCharts } from "../../parts/CurveCharts";
import { Loaded } from "../../parts/Loaded";
import { Card } from "../../parts/Page";
import { change, changed } from "../../route";
import { fixed, iso, seconds } from "../../time";
import { type JobProps, refreshWhileRunning } from "./report";

export function Charts({ report, which, parameters }: JobProps) {
  const choices = { command: "By command", node: "By node", ...(report.gpus.length > 0 && { card: "By card" }) };
  const by = chosen(choices, parameters.by, report.hosts.length > 1 ? "node" : "command");
  const zoom = { from: seconds(parameters.from ?? ""), to: seconds(parameters.to ?? "") },
    isZoomed = zoom.from < zoom.to;
  const curves = useQuery<Curve[]>(
    apiUrl("curves", {
      ...which,
      by,
      width: chartWidth(report.hosts.length > 4 ? 1 / 8 : 1 / 4),
      zoom: isZoomed && `${iso(zoom.from)},${iso(zoom.to)}`,
      fmt: `name,at,step,cpu,res,cpu_peak,res_peak,read,written${report.gpus.length ? ",gpu,gpumem,gpu_peak,gpumem_peak" : ""}`,
    }),
    () => refreshWhileRunning(report),
  );
  return (
    <Card
      title="Over time"
      about={by === "card" ? "These are the whole cards, whoever else used them." : "Drag over a chart to zoom in."}
      tools={
        <>
          {isZoomed && (
            <a class="button" href={changed({ from: null, to: null })}>
              Zoom out
            </a>
          )}
          <Tabs label="Curves" name="by" value={by} choices={choices} />
        </>
      }
    >
      <Loaded
        query={curves}
        empty={isZoomed ? "There are no samples in this part. Zoom out." : "There are no such samples of this job."}
      >
        {(rows, { warning }) => (
          <>
            <CurveCharts
              curves={rows}
              system={`Job ${report.id}`}
              onZoom={(span) => change(fixed(span))}
              span={isZoomed ? zoom : { from: seconds(report.start), to: seconds(report.end) + 1 }}
            />
            {warning.includes("left out") && <p class="about">{capital(warning)}.</p>}
          </>
        )}
      </Loaded>
    </Card>
  );
}
