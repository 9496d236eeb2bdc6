/* A chart over time. All on a page share their cursor, and dragging over one zooms them all. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { adjust, currentRoute, toggled } from "../route";
import { useTheme } from "../theme";
import { type Span, spanText } from "../time";
import { type Caption, Figure } from "./Figure";
import { type Line, MOSTLY, type Plot, plotData, plotOptions } from "./plot";

interface Props extends Plot, Caption {
  height?: number;
  onZoom?: (span: Span) => void;
}

/** How many points to ask for. It goes in steps, so that resizing a window asks seldom. */
export function chartWidth(share = 1): number {
  return Math.ceil((Math.min(innerWidth, 1400) * share) / 200) * 200;
}

/** Steps of up to five minutes may be single samples, between which there is nothing to see. */
function zoomTo({ steps, onZoom }: Props, { from, to }: Span): void {
  const step = Math.max(...steps.slice(0, 2).map((one) => one.to - one.from));
  const lacking = Math.max(0, 3 * Math.min(step, 300) - (to - from));
  onZoom?.({ from: from - lacking / 2, to: to + lacking / 2 });
}

function hasPeaks({ values, peaks }: Line): boolean {
  return !!peaks?.some((peak, index) => (peak ?? 0) > 1.1 * (values[index] ?? 0));
}

function Legend({
  plot,
  at,
  hidden,
  toggle,
}: {
  plot: Plot;
  at: number | null;
  hidden: string[];
  toggle: (label: string) => void;
}) {
  const step = at === null ? undefined : plot.steps[at];
  return (
    <div class="legend">
      {plot.lines.map(({ label, colour, isDashed, values, peaks }) => {
        const value = plot.format(values[at ?? -1]),
          peak = plot.format((peaks ?? values)[at ?? -1]);
        return (
          <button key={label} aria-pressed={!hidden.includes(label)} onClick={() => toggle(label)}>
            <span class={isDashed ? "key dashed" : "key"}>
              {[0, 1].map((half) => (
                <i key={half} style={{ backgroundColor: `var(--${colour})` }} />
              ))}
            </span>
            {label}
            {step && (
              <b>
                {value}
                {peak !== value && <small> peak {peak}</small>}
              </b>
            )}
          </button>
        );
      })}
      {plot.lines.some(hasPeaks) && (
        <span>
          <i class="band" />
          Up to the peak
        </span>
      )}
      {plot.down?.some((share) => share > 0 && share < MOSTLY) && (
        <span>
          <i class="strip" />
          Partly down
        </span>
      )}
      {plot.down?.some((share) => share >= MOSTLY) && (
        <span>
          <i class="hatched down" />
          {plot.downLabel ?? "Down"}
        </span>
      )}
      <span class="when unpictured" aria-live="off">
        {step && spanText(step)}
      </span>
    </div>
  );
}

export function Chart(props: Props) {
  const { title, system, span, lines, steps, height = 190 } = props;
  const holder = useRef<HTMLDivElement>(null),
    chart = useRef<uPlot>(),
    latest = useRef(props),
    theme = useTheme();
  const [at, setAt] = useState<number | null>(null);
  const hidden = currentRoute().parameters.hide?.split("\n") ?? [];
  latest.current = props;

  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const options = plotOptions(() => latest.current);
    const zoom = (plot: uPlot) => {
      const { left, width } = plot.select,
        from = plot.posToVal(left, "x"),
        to = plot.posToVal(left + width, "x");
      plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      if (width > 4 && plot.cursor.event) zoomTo(latest.current, { from, to });
    };
    const made = (chart.current = new uPlot(
      {
        ...options,
        width: element.clientWidth,
        height,
        cursor: {
          y: false,
          points: { show: false },
          drag: { x: !!props.onZoom, setScale: false },
          sync: { key: "page", filters: { pub: (type) => type === "mousemove" } },
        },
        hooks: {
          ...options.hooks,
          setSelect: [zoom],
          setCursor: [(plot) => setAt((plot.cursor.left ?? -1) < 0 ? null : (plot.cursor.idx ?? null))],
        },
      },
      plotData(latest.current),
      element,
    ));
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [theme, lines.map((line) => line.label).join("\n")]);

  useLayoutEffect(() => {
    chart.current?.setData(plotData(props));
    lines.forEach((line, index) =>
      [1, 2].forEach((part) => chart.current?.setSeries(2 * index + part, { show: !hidden.includes(line.label) })),
    );
  }, [theme, lines, hidden.join()]);

  const useKey = (event: KeyboardEvent) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -steps.length, End: steps.length }[event.key];
    const step = steps[Math.max(0, Math.min(steps.length - 1, (at ?? steps.length) + (move ?? 0)))];
    if (!step || (!move && event.key !== "+")) return;
    const middle = (step.from + step.to) / 2,
      reach = (span.to - span.from) / 6;
    event.preventDefault();
    if (move) chart.current?.setCursor({ left: chart.current.valToPos(middle, "x"), top: 0 });
    else zoomTo(props, { from: Math.max(span.from, middle - reach), to: Math.min(span.to, middle + reach) });
  };
  const highest = lines.map(
    ({ label, values, peaks }) =>
      `${label} up to ${props.format(Math.max(0, ...(peaks ?? values).map((value) => value ?? 0)))}`,
  );
  const outages = steps.filter((_, index) => props.down?.[index]);
  const outage =
    outages[0] &&
    `. ${props.downLabel ?? "Down"} at times in ${spanText({ from: outages[0].from, to: outages.at(-1)?.to ?? 0 })}`;
  return (
    <Figure title={title} system={system} span={span}>
      <div
        ref={holder}
        class="plot"
        role="img"
        tabIndex={0}
        onKeyDown={useKey}
        onBlur={() => setAt(null)}
        aria-label={`${title}: ${highest.join(", ")}${outage ?? ""}. Arrow keys read values, and + zooms in.`}
      />
      <Legend
        plot={props}
        at={at}
        hidden={hidden}
        toggle={(label) => adjust({ hide: toggled(hidden, label).join("\n") })}
      />
    </Figure>
  );
}
