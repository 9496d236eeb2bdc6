/* Times are seconds since 1970, and are shown in UTC, as on the command line. */
import type { Parameters } from "./route";

export const HOUR = 3600;
export const DAY = 24 * HOUR;
export const RANGES = { "6h": 6 * HOUR, day: DAY, week: 7 * DAY, month: 30 * DAY, quarter: 91 * DAY, year: 365 * DAY };
export type RangeName = keyof typeof RANGES;

export interface Span {
  from: number;
  to: number;
}

export interface Range extends Span {
  /** It has one if it moves on with the clock. */
  name?: RangeName;
}

let clockOffset = 0;

/** The server's clock counts. */
export function setClock(time: string): void {
  clockOffset = seconds(time) + 1 - Date.now() / 1000;
}

export function now(): number {
  return Date.now() / 1000 + clockOffset;
}

export function seconds(time: string): number {
  return Date.parse(/T[\d:.]+$/.test(time) ? `${time}Z` : time) / 1000;
}

export function iso(time: number): string {
  return `${new Date(time * 1000).toISOString().slice(0, 19)}Z`;
}

export function rangeOf(parameters: Record<string, string>, usual: RangeName): Range {
  const from = seconds(parameters.from ?? ""),
    to = seconds(parameters.to ?? "");
  if (from < to) return { from, to };
  const name = Object.keys(RANGES).includes(parameters.range ?? "") ? (parameters.range as RangeName) : usual;
  return { from: now() - RANGES[name], to: now(), name };
}

export function fixed(span: Span): Parameters {
  return { range: null, from: iso(Math.floor(span.from)), to: iso(Math.ceil(span.to)) };
}

/** For the server. That of a named range stays the same, so that it is not asked again at every change. */
export function asked(range: Range): Parameters {
  return range.name ? { from: `${RANGES[range.name] / HOUR}h` } : fixed(range);
}

/** For a link to another page. */
export function carried(range: Range): Parameters {
  return range.name ? { range: range.name } : fixed(range);
}

export const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export function dayText(time: number, hasYear = true): string {
  const date = new Date(time * 1000);
  return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}${hasYear ? ` ${date.getUTCFullYear()}` : ""}`;
}

export function clockText(time: number, hasSeconds = false): string {
  return iso(time).slice(11, hasSeconds ? 19 : 16);
}

export function timeText(time: string | null): string {
  return time ? time.slice(0, 16).replace("T", " ") : "–";
}

export function spanText({ from, to }: Span): string {
  if (to - from > 14 * DAY) return `${dayText(from)} – ${dayText(to - 1)}`;
  const isShort = to - from < 600,
    lastDay = dayText(from) === dayText(to) ? "" : `${dayText(to)} `;
  return `${dayText(from)} ${clockText(from, isShort)} – ${lastDay}${clockText(to, isShort)} UTC`;
}

export const PERIODS = ["week", "month", "quarter", "year"] as const;
export type Period = (typeof PERIODS)[number];

/** The calendar's period that a time is in, with the name that --period takes. Weeks begin on Monday. */
export function periodAround(period: Period, time: number): Span & { label: string } {
  if (period === "week") {
    const from = Math.floor((time + 3 * DAY) / (7 * DAY)) * 7 * DAY - 3 * DAY;
    return { from, to: from + 7 * DAY, label: `Week of ${dayText(from)}` };
  }
  const date = new Date(time * 1000),
    year = date.getUTCFullYear();
  const length = { month: 1, quarter: 3, year: 12 }[period],
    month = date.getUTCMonth() - (date.getUTCMonth() % length);
  const from = Date.UTC(year, month) / 1000;
  return {
    from,
    to: Date.UTC(year, month + length) / 1000,
    label: period === "quarter" ? `${year}-Q${month / 3 + 1}` : iso(from).slice(0, period === "year" ? 4 : 7),
  };
}
