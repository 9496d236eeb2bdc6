/* How uPlot draws a chart over time. */
import uPlot from "uplot";
import type { Figure } from "../format";
import { colour } from "../theme";
import { clockText, DAY, dayText, MONTHS, type Span } from "../time";
import { hatching } from "./picture";

export interface Line {
  label: string;
  /** A variable of the style sheet. */
  colour: string;
  isDashed?: boolean;
  isFilled?: boolean;
  values: (number | null)[];
  peaks?: (number | null)[];
}

export interface Plot {
  span: Span;
  /** What each value stands for. */
  steps: Span[];
  lines: Line[];
  format: (value: Figure) => string;
  /** The axis reaches at least this high. */
  top?: number;
  /** The axis has round numbers of KiB, MiB and so on, or only whole ones. */
  ticks?: "binary" | "whole";
  /** For each step, the share of the nodes that was down. */
  down?: number[];
  /** If a gap need not be downtime. */
  downLabel?: string;
}

/** From this share of downtime on, a step is hatched. */
export const MOSTLY = 0.5;

const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);
const WHOLE_NUMBERS = Array.from(
  { length: 30 },
  (_, index) => ([1, 2, 5][index % 3] ?? 1) * 10 ** Math.floor(index / 3),
);

function tickText(time: number, step: number): string {
  if (step >= 28 * DAY)
    return `${MONTHS[new Date(time * 1000).getUTCMonth()]} ${new Date(time * 1000).getUTCFullYear()}`;
  if (time % 1) return "";
  return time % DAY === 0 ? dayText(time, false) : clockText(time, step < 60);
}

/** Any downtime at all gets a strip at the top. */
function drawDowntime(chart: uPlot, plot: Plot): void {
  const { ctx, bbox } = chart,
    scale = devicePixelRatio;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  const pattern = hatching(ctx, scale),
    strip = colour("bad");
  plot.steps.forEach(({ from, to }, index) => {
    const share = plot.down?.[index] ?? 0,
      left = Math.round(chart.valToPos(from, "x", true));
    const width = Math.max(scale, Math.round(chart.valToPos(to, "x", true)) - left);
    ctx.fillStyle = pattern;
    if (share >= MOSTLY) ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.fillStyle = strip;
    if (share > 0) ctx.fillRect(left, bbox.top - 6 * scale, width, 3 * scale);
  });
  ctx.restore();
}

/** A value between two gaps has no line. */
function loneValues(chart: uPlot, series: number): number[] {
  const values = [...(chart.data[series] ?? [])];
  return values.flatMap((value, at) => (value != null && values[at - 1] == null && values[at + 1] == null ? [at] : []));
}

export function plotData({ steps, lines }: Plot): uPlot.AlignedData {
  return [
    steps.map(({ from, to }) => (from + to) / 2),
    ...lines.flatMap((line) => [line.values, line.peaks ?? line.values]),
  ];
}

/** Each line is two series, with its peaks as a pale band above it. */
export function plotOptions(current: () => Plot): Omit<uPlot.Options, "width" | "height"> {
  const { lines, ticks } = current();
  const axis = { stroke: colour("soft"), font: `11px ${colour("font")}`, ticks: { show: false }, gap: 6 };
  return {
    padding: [10, 26, 0, 0],
    legend: { show: false },
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    scales: {
      x: { range: () => [current().span.from, current().span.to] },
      y: {
        range: (_, __, most) => [
          0,
          Math.max((most ?? 0) > (current().top ?? 0) ? most * 1.05 : 0, current().top ?? 0) || 1,
        ],
      },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 76,
        grid: { show: false },
        values: (_, times, __, ___, step) => times.map((time) => tickText(time, step)),
      },
      {
        ...axis,
        size: 64,
        space: 26,
        grid: { stroke: colour("line"), width: 1 },
        ...(ticks && { incrs: ticks === "binary" ? POWERS_OF_TWO : WHOLE_NUMBERS }),
        values: (_, values) => values.map((value) => (value ? current().format(value) : "0")),
      },
    ],
    series: [
      {},
      ...lines.flatMap((line): uPlot.Series[] => [
        {
          stroke: colour(line.colour),
          width: 1.6,
          dash: line.isDashed ? [5 * devicePixelRatio, 3 * devicePixelRatio] : undefined,
          fill: line.isFilled ? `${colour(line.colour)}22` : undefined,
          points: { show: false, size: 5, fill: colour(line.colour), filter: loneValues },
        },
        { width: 0, stroke: "transparent", points: { show: false } },
      ]),
    ],
    bands: lines.flatMap((line, index): uPlot.Band[] =>
      line.peaks ? [{ series: [2 * index + 2, 2 * index + 1], fill: `${colour(line.colour)}17` }] : [],
    ),
    hooks: { drawAxes: [(chart) => drawDowntime(chart, current())] },
  };
}
