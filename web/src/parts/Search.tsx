/* One box for clusters, nodes, jobs, users and programs. The key / leads to it. */
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { apiUrl, useQuery } from "../api";
import { capital } from "../format";
import { link } from "../route";

interface Match {
  kind: string;
  name: string;
  cluster?: string | null;
  host?: string | null;
  about?: string | null;
}

const TYPING_PAUSE_MS = 150;

function linkTo({ kind, name, cluster, host }: Match): string {
  if (kind === "user") return link("jobs", { user: name });
  if (kind === "program") return link("jobs", { user: "-", program: name, range: "week" });
  return link(kind, kind === "cluster" ? {} : { cluster, host }, name);
}

/** Machines come at once, and the rest when the jobs have been gone through. */
function useMatches(text: string) {
  const [settled, setSettled] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const machines = useQuery<Match[]>(settled ? apiUrl("search", { arg: settled, machines: true }) : null);
  const all = useQuery<Match[]>(settled ? apiUrl("search", { arg: settled }) : null);
  const found = (settled === text && [all, machines].find((query) => !query.isLoading)?.answer?.data) || [];
  // An id finds its job however old that is.
  const isId = /^\d+([_+]\d+)?$/.test(text) && !found.some(({ kind, name }) => kind === "job" && name === text);
  const isSearching = settled !== text || all.isLoading;
  return {
    isSearching,
    matches: isId ? [...found, { kind: "job", name: text, about: "Open by its id" }] : found,
    status: all.refusal
      ? `${capital(all.refusal.message)}.`
      : isSearching
        ? "Searching…"
        : found.length || isId
          ? ""
          : "Nothing has that in its name. An older job is found by its whole id.",
  };
}

export function Search() {
  const [text, setText] = useState(""),
    [isOpen, setOpen] = useState(false),
    [active, setActive] = useState(0);
  const input = useRef<HTMLInputElement>(null),
    { matches, status, isSearching } = useMatches(text.trim());
  useLayoutEffect(() => {
    const takeFocus = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).matches("input, select, textarea")) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", takeFocus);
    return () => removeEventListener("keydown", takeFocus);
  }, []);
  const open = (match?: Match) => {
    if (!match) return;
    setText("");
    location.hash = linkTo(match);
  };
  // Enter may come before the matches do.
  const [isEntered, setEntered] = useState(false);
  useEffect(() => {
    if (!isEntered || (matches.length === 0 && isSearching)) return;
    setEntered(false);
    open(matches[active]);
  });
  const useKey = (event: KeyboardEvent) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) event.preventDefault();
    if (move && matches.length) setActive((active + move + matches.length) % matches.length);
    if (event.key === "Enter") setEntered(true);
    if (event.key === "Escape") setText("");
  };
  const isShown = isOpen && text.trim() !== "",
    hasList = isShown && matches.length > 0;
  return (
    <div class="search" role="search">
      <input
        ref={input}
        role="combobox"
        aria-label="Search"
        placeholder="Find a node, job, user or program   /"
        value={text}
        aria-expanded={hasList}
        aria-controls="matches"
        aria-activedescendant={hasList ? `match-${active}` : undefined}
        autocomplete="off"
        spellcheck={false}
        onKeyDown={useKey}
        onFocus={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setActive(0);
          setEntered(false);
        }}
      />
      <div class="matches" hidden={!isShown} onMouseDown={(event) => event.preventDefault()}>
        <ul id="matches" role="listbox" aria-label="Matches" hidden={!hasList}>
          {matches.map((match, index) => (
            <li
              key={index}
              id={`match-${index}`}
              role="option"
              aria-selected={index === active}
              onClick={() => open(match)}
            >
              <small>{match.kind}</small> <b>{match.name}</b> <span class="about">{match.about ?? match.cluster}</span>
            </li>
          ))}
        </ul>
        {status && (
          <p class="about" role="status">
            {status}
          </p>
        )}
      </div>
    </div>
  );
}
