/* What a view shows while it waits, when there is nothing, and when it is refused. */
import type { ComponentChildren } from "preact";
import type { Answer, Query, Refusal } from "../api";
import { capital } from "../format";
import { changed, link } from "../route";
import { DAY, dayText, fixed, seconds } from "../time";

export function Notice({ children, isBad }: { children: ComponentChildren; isBad?: boolean }) {
  return (
    <p class={isBad ? "notice bad" : "notice"} role={isBad ? "alert" : undefined}>
      {children}
    </p>
  );
}

const ADVICE: Record<number, string> = {
  0: "Check your network, or ask an administrator whether the server is running.",
  400: "Check what you typed.",
  403: "Ask an administrator if you need it.",
  422: "Try a shorter time range.",
};

export function Problem({ refusal, retry }: { refusal: Refusal; retry: () => void }) {
  if (refusal.status === 401)
    return (
      <Notice isBad>
        This needs a login. <a href={link("login")}>Log in</a>
      </Notice>
    );
  const mayPass = refusal.status === 0 || refusal.status >= 429;
  return (
    <Notice isBad>
      {capital(refusal.message)}. {ADVICE[refusal.status]} {mayPass && <button onClick={retry}>Try again</button>}
    </Notice>
  );
}

/** The server's reason for an empty answer names the day of its last record. */
function LatestRecords({ warning }: { warning: string }) {
  const last = seconds(/records up to ([\d-]+)/.exec(warning)?.[1] ?? "");
  if (!last) return null;
  return <a href={changed(fixed({ from: last - 6 * DAY, to: last + DAY }))}>Show the week up to {dayText(last)}</a>;
}

interface Props<T> {
  query: Query<T>;
  /** For an empty list. */
  empty?: ComponentChildren;
  /** Whether the view has a time range in its URL. */
  hasRange?: boolean;
  children: (data: T, answer: Answer<T>) => ComponentChildren;
}

export function Loaded<T>({ query: { answer, refusal, isLoading, reload }, empty, hasRange, children }: Props<T>) {
  if (refusal) return <Problem refusal={refusal} retry={reload} />;
  const isEmpty = empty && Array.isArray(answer?.data) && answer.data.length === 0;
  if (!answer || (isEmpty && isLoading))
    return (
      <p class="notice loading" role="status" aria-busy>
        Loading…
      </p>
    );
  if (isEmpty)
    return (
      <Notice>
        {empty} {hasRange && <LatestRecords warning={answer.warning} />}
      </Notice>
    );
  return (
    <div class="loaded" aria-busy={isLoading}>
      {children(answer.data, answer)}
    </div>
  );
}
