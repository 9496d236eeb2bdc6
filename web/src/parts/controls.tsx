/* Controls. Most of them change the URL, and the view follows. */
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { act, type Refusal } from "../api";
import { capital } from "../format";
import { change, changed, currentRoute, type Parameters } from "../route";
import { fixed, iso, type Range, type RangeName, seconds } from "../time";

/** Each value, with its label. */
export type Choices = Record<string, string>;

export function chosen(choices: Choices, value: string | undefined, usual: string): string {
  return value && Object.keys(choices).includes(value) ? value : usual;
}

interface ChoiceProps {
  label: string;
  name: string;
  value: string | undefined;
  choices: Choices;
  /** Other changes that go with it. */
  also?: Parameters;
}

export function Tabs({ label, name, value, choices, also }: ChoiceProps) {
  return (
    <div class="tabs" role="group" aria-label={label}>
      {Object.entries(choices).map(([key, text]) => (
        <a key={key} href={changed({ ...also, [name]: key })} aria-current={key === value}>
          {text}
        </a>
      ))}
    </div>
  );
}

export function Select({ label, name, value, choices, also }: ChoiceProps) {
  return (
    <label>
      {label}
      <select value={value ?? ""} onChange={(event) => change({ ...also, [name]: event.currentTarget.value })}>
        {Object.entries(choices).map(([key, text]) => (
          <option key={key} value={key}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

interface FilterProps {
  label: string;
  name: string;
  value?: string;
  hint?: string;
  /** What an empty box stands for. */
  cleared?: string;
}

export function TextFilter({ label, name, value = "", hint, cleared }: FilterProps) {
  const [typed, setTyped] = useState(value);
  useLayoutEffect(() => setTyped(value), [value]);
  return (
    <label>
      {label}
      <input
        type="search"
        name={name}
        value={typed}
        placeholder={hint}
        spellcheck={false}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={(event) => change({ [name]: event.currentTarget.value.trim() || cleared })}
      />
    </label>
  );
}

/** Calls back with the fields' values. */
export function Form({ onSubmit, children }: { onSubmit: (values: Choices) => void; children: ComponentChildren }) {
  return (
    <form
      class="tools"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(Object.fromEntries(new FormData(event.currentTarget)) as Choices);
      }}
    >
      {children}
    </form>
  );
}

export function Menu({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <details
      class="menu"
      onKeyDown={(event) => {
        if (event.key !== "Escape") return;
        event.currentTarget.open = false;
        event.currentTarget.querySelector("summary")?.focus();
      }}
    >
      <summary>{label}</summary>
      <div>{children}</div>
    </details>
  );
}

/** A page that is served without TLS has no clipboard of the newer kind. */
async function copy(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  document.addEventListener(
    "copy",
    (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    },
    { once: true },
  );
  document.execCommand("copy");
}

export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [outcome, setOutcome] = useState("");
  const show = (said: string) => {
    setOutcome(said);
    setTimeout(() => setOutcome(""), 1500);
  };
  return (
    <button
      aria-live="polite"
      onClick={() =>
        copy(text()).then(
          () => show("Copied"),
          () => show("Not copied"),
        )
      }
    >
      {outcome || label}
    </button>
  );
}

/** The view stops moving with the clock, so that whoever gets the link sees the same. */
export function ShareButton({ pinned }: { pinned: Parameters }) {
  return (
    <CopyButton
      label="Copy link"
      text={() => {
        change({ offset: currentRoute().parameters.offset, ...pinned });
        return location.href;
      }}
    />
  );
}

const RANGE_LABELS: Record<RangeName, string> = {
  "6h": "6 hours",
  day: "Day",
  week: "Week",
  month: "Month",
  quarter: "Quarter",
  year: "Year",
};

export function RangePicker({
  range,
  hasHours = true,
  pinned,
}: {
  range: Range;
  hasHours?: boolean;
  pinned?: Parameters;
}) {
  const [isWrong, setWrong] = useState(false);
  const choices = Object.fromEntries(Object.entries(RANGE_LABELS).slice(hasHours ? 0 : 2));
  const apply = ({ from = "", to = "" }: Choices) => {
    setWrong(!(seconds(from) < seconds(to)));
    if (seconds(from) < seconds(to)) change(fixed({ from: seconds(from), to: seconds(to) }));
  };
  return (
    <>
      <Tabs label="Time range" name="range" value={range.name} choices={choices} also={{ from: null, to: null }} />
      <Menu key={range.name ?? `${range.from} ${range.to}`} label="Dates">
        <Form onSubmit={apply}>
          {(["from", "to"] as const).map((end) => (
            <label key={end}>
              {capital(end)} (UTC)
              <input type="datetime-local" name={end} required defaultValue={iso(range[end]).slice(0, 16)} />
            </label>
          ))}
          <button class="main">Show</button>
          {isWrong && <span role="alert">The start must come before the end.</span>}
        </Form>
      </Menu>
      <ShareButton pinned={{ ...fixed(range), ...pinned }} />
    </>
  );
}

export interface Action {
  run: (verb: string, parameters: Parameters) => void;
  said: string;
  /** The reason for a refusal, if there was one. */
  problem: ComponentChildren;
}

export function useAction(afterwards: () => void): Action {
  const [outcome, setOutcome] = useState<{ said?: string; refusal?: Refusal }>({});
  return {
    run: (verb, parameters) =>
      void act(verb, parameters)
        .then(
          (said) => setOutcome({ said }),
          (refusal: Refusal) => setOutcome({ refusal }),
        )
        .then(afterwards),
    said: outcome.said ?? "",
    problem: outcome.refusal && (
      <p class="notice bad" role="alert">
        {capital(outcome.refusal.message)}.
      </p>
    ),
  };
}
