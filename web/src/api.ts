/* Calls of the server's verbs, which are those of the command line. */
import { useEffect, useState } from "preact/hooks";
import { type Parameters, queryOf } from "./route";

export class Refusal extends Error {
  /** A status of 0 means that the server was not reached. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Answer<T> {
  data: T;
  warning: string;
  hasMore: boolean;
}

export function apiUrl(verb: string, parameters: Parameters = {}): string {
  return `api/v1/${verb}${queryOf(parameters)}`;
}

const BUSY_PAUSE_MS = 700;

async function call(url: string, options: RequestInit, triesLeft = 2): Promise<Response> {
  const reply = await fetch(url, { ...options, headers: { "Jobsight-Page": "1" } }).catch(() => {
    throw new Refusal(0, "the server did not answer");
  });
  if (reply.ok) return reply;
  // The queries of the view before may not have ended yet.
  if (reply.status === 429 && triesLeft > 0 && !options.method) {
    await new Promise((resolve) => setTimeout(resolve, BUSY_PAUSE_MS));
    return call(url, options, triesLeft - 1);
  }
  const body = (await reply.json().catch(() => ({}))) as { error?: string };
  throw new Refusal(reply.status, body.error ?? `the server answered ${reply.status}`);
}

export async function ask<T>(url: string, signal?: AbortSignal): Promise<Answer<T>> {
  const reply = await call(url, { signal });
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  const data = (await (isJson ? reply.json() : reply.text()).catch(() => {
    throw new Refusal(0, "the answer broke off");
  })) as T;
  return { data, warning: reply.headers.get("Jobsight-Warning") ?? "", hasMore: reply.headers.has("Link") };
}

export async function act(verb: string, parameters: Parameters = {}, body = ""): Promise<string> {
  return (await (await call(apiUrl(verb, parameters), { method: "POST", body })).text()).trim();
}

export interface Query<T> {
  answer?: Answer<T>;
  refusal?: Refusal;
  /** The answer, if there is one, is to an earlier question. */
  isLoading: boolean;
  reload: () => void;
}

/** A url of null asks nothing. While refreshMs gives a time, it asks again after that. */
export function useQuery<T>(url: string | null, refreshMs?: (data: T) => number): Query<T> {
  const [state, setState] = useState<{ url?: string; answer?: Answer<T>; refusal?: Refusal }>({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((before) => before + 1);
  useEffect(() => {
    if (!url) return;
    const controller = new AbortController();
    let timer = 0;
    const later = (waitMs: number) => {
      timer = setTimeout(() => (document.hidden ? later(waitMs) : reload()), waitMs);
    };
    ask<T>(url, controller.signal).then(
      (answer) => {
        if (controller.signal.aborted) return;
        setState({ url, answer });
        const waitMs = refreshMs?.(answer.data);
        if (waitMs) later(waitMs);
      },
      (refusal: Refusal) => {
        if (controller.signal.aborted) return;
        setState({ url, refusal });
        // A screen on a wall outlives a restart of the server.
        if (refreshMs && (refusal.status === 0 || refusal.status >= 429)) later(30_000);
      },
    );
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [url, round]);
  const isLoading = url !== null && state.url !== url;
  return { answer: url ? state.answer : undefined, refusal: isLoading ? undefined : state.refusal, isLoading, reload };
}

/** A pattern for -q or --match that finds just this text. */
export function literally(text: string): string {
  return text.replace(/[^\w]/gu, (letter) =>
    [...new TextEncoder().encode(letter)].length > 1 ? letter : `\\x{${letter.charCodeAt(0).toString(16)}}`,
  );
}
