/* Figures as people read them. What is unknown is a dash, and never zero. */
export type Figure = number | null | undefined;

function known(format: (value: number) => string): (value: Figure) => string {
  return (value) => (value == null || Number.isNaN(value) ? "–" : format(value));
}

export const count = known((value) =>
  value > 0 && value < 0.005
    ? "<0.01"
    : value.toLocaleString("en", { maximumFractionDigits: value < 1 ? 2 : value < 100 ? 1 : 0 }),
);

export const percent = known((value) => `${value > 0 && value < 10 ? +value.toFixed(1) : Math.round(value)}%`);

/** Any outage at all keeps it below 100. */
export const uptime = known((value) => `${value > 99.999999 ? 100 : Math.min(99.99, +value.toFixed(2))}%`);

export const bytes = known((value) => {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${count(+(value / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
});

export const kib = known((value) => bytes(value * 1024));
export const gib = known((value) => bytes(value * 1024 ** 3));

export const duration = known((value) => {
  if (value < 59.5) return `${value < 10 ? +value.toPrecision(2) : Math.round(value)}s`;
  const [large, small, names] = value < 3600 ? [60, 1, "ms"] : value < 86400 ? [3600, 60, "hm"] : [86400, 3600, "dh"];
  const whole = Math.round(value / small) * small;
  return `${Math.floor(whole / large)}${names[0]} ${String((whole % large) / small).padStart(2, "0")}${names[1]}`;
});

export function plural(value: Figure, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function clusterName(cluster: string | null | undefined): string {
  return cluster || "This site";
}

export function sum<T>(rows: T[], figure: (row: T) => Figure): number {
  return rows.reduce((total, row) => total + (figure(row) ?? 0), 0);
}

/** In the order of their first rows. */
export function groups<T, K>(rows: T[], key: (row: T) => K): [K, T[]][] {
  const all = new Map<K, T[]>();
  for (const row of rows) (all.get(key(row)) ?? all.set(key(row), []).get(key(row)))?.push(row);
  return [...all];
}
