import type { ComponentChildren } from "preact";
import { changed } from "../route";

export interface Column<T> {
  label: string;
  cell: (row: T) => ComponentChildren;
  isNumber?: boolean;
  /** The server's field, if the table can be sorted by it. */
  field?: string;
  /** From 0 to 1, for a bar behind the cell. */
  bar?: (row: T) => number;
}

function Heading<T>({ column: { label, field, isNumber }, sort }: { column: Column<T>; sort?: string }) {
  const order =
    !sort || !field ? undefined : sort === field ? "ascending" : sort === `-${field}` ? "descending" : undefined;
  const isDescendingNext = order ? order === "ascending" : isNumber;
  return (
    <th scope="col" class={isNumber ? "number" : undefined} aria-sort={order}>
      {sort && field ? <a href={changed({ sort: `${isDescendingNext ? "-" : ""}${field}` })}>{label}</a> : label}
    </th>
  );
}

interface Props<T> {
  label: string;
  rows: T[];
  /** Those that are false are left out. */
  columns: (Column<T> | false)[];
  sort?: string;
  /** On a phone, each row is then a block of labelled cells. */
  isWide?: boolean;
}

export function Table<T>({ label, rows, columns, sort, isWide }: Props<T>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="scrolls" role="region" aria-label={label} tabIndex={0}>
      <table class={isWide ? "wide" : undefined}>
        <thead>
          <tr>
            {shown.map((column) => (
              <Heading key={column.label} column={column} sort={sort} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {shown.map(({ label, cell, isNumber, bar }) => (
                <td key={label} data-label={label} class={bar ? "barred" : isNumber ? "number" : undefined}>
                  {bar ? (
                    <div>
                      <span>
                        <i style={{ width: `${100 * (bar(row) || 0)}%` }} />
                      </span>
                      {cell(row)}
                    </div>
                  ) : (
                    cell(row)
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const PAGE_ROWS = 50;

export function offsetOf(parameters: Record<string, string>): number {
  return Math.max(0, parseInt(parameters.offset ?? "") || 0);
}

export function Pager({ offset, shown, hasMore }: { offset: number; shown: number; hasMore: boolean }) {
  if (!offset && !hasMore) return null;
  return (
    <div class="tools pager" onClick={() => scrollTo(0, 0)}>
      <span class="about">
        {offset + 1} to {offset + shown}
      </span>
      {offset > 0 && (
        <a class="button" href={changed({ offset: Math.max(0, offset - PAGE_ROWS) || null })}>
          Previous
        </a>
      )}
      {hasMore && (
        <a class="button" href={changed({ offset: offset + PAGE_ROWS })}>
          Next
        </a>
      )}
    </div>
  );
}
