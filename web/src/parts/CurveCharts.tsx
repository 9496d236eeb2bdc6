/* The rows of `jobsight curves`, as a chart for each figure that they have. */
import { bytes, count, type Figure, groups, kib, percent } from "../format";
import type { Span } from "../time";
import { Chart } from "./Chart";
import type { Plot } from "./plot";

type Key = "cpu" | "res" | "gpu" | "gpumem" | "read" | "written";
export type Curve = Partial<Record<Key | `${Key}_peak`, number | null>> & { name: string; at: number; step: number };

const rate = (value: Figure) => `${bytes(value)}/s`;

const CHARTS: [Key, string, Pick<Plot, "format" | "ticks">][] = [
  ["cpu", "Cores busy", { format: (value) => count(value == null ? null : value / 100) }],
  ["res", "Memory", { format: kib, ticks: "binary" }],
  ["gpu", "GPU use", { format: percent }],
  ["gpumem", "GPU memory", { format: kib, ticks: "binary" }],
  ["read", "Reading", { format: rate, ticks: "binary" }],
  ["written", "Writing", { format: rate, ticks: "binary" }],
];

interface Props {
  curves: Curve[];
  system: string;
  span: Span;
  onZoom: (span: Span) => void;
}

export function CurveCharts({ curves, span, ...rest }: Props) {
  const first = Math.min(...curves.map(({ at }) => at)),
    length = curves[0]?.step ?? 1;
  const placeOf = (at: number) => Math.round((at - first) / length);
  const steps = Array.from({ length: placeOf(Math.max(...curves.map(({ at }) => at))) + 1 }, (_, place) => ({
    from: Math.max(span.from, first + place * length),
    to: Math.min(span.to, first + (place + 1) * length),
  }));
  // A job's own times are known only to the second.
  const shownSpan = length < 1 ? { from: steps[0]?.from ?? span.from, to: steps.at(-1)?.to ?? span.to } : span;
  const byName = groups(curves, ({ name }) => name),
    isOfCards = curves.every((curve) => curve.cpu == null);
  const valuesOf = (rows: Curve[], key: Key | `${Key}_peak`) => {
    const values: (number | null)[] = steps.map(() => null);
    for (const row of rows) values[placeOf(row.at)] = row[key] ?? null;
    return values;
  };
  const covered = new Set(curves.map(({ at }) => placeOf(at)));
  const silences = steps.map((_, place) => (covered.has(place) ? 0 : 1));
  const shown = CHARTS.filter(([key]) => key === (isOfCards ? "gpu" : "cpu") || curves.some((curve) => curve[key]));
  return (
    <div class="columns">
      {shown.map(([key, title, axis]) => (
        <Chart
          key={key}
          {...rest}
          span={shownSpan}
          {...axis}
          title={title}
          steps={steps}
          down={silences}
          downLabel="No samples"
          height={160}
          top={key === "gpu" || key === "cpu" ? 100 : 0}
          lines={byName.map(([label, rows], index) => ({
            label,
            colour: `series-${index + 1}`,
            isDashed: index % 2 === 1,
            isFilled: byName.length === 1,
            values: valuesOf(rows, key),
            peaks: key === "read" || key === "written" ? undefined : valuesOf(rows, `${key}_peak`),
          }))}
        />
      ))}
    </div>
  );
}
