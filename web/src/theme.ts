/* Light or dark: as the system is, unless one has been chosen here. */
import { useLayoutEffect, useState } from "preact/hooks";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

export function switchTheme(): void {
  const wantsDark = document.documentElement.dataset.theme !== "dark";
  if (wantsDark === prefersDark.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", wantsDark ? "dark" : "light");
  applyTheme();
}

export function useTheme(): string | undefined {
  const [, setRound] = useState(0);
  useLayoutEffect(() => {
    const follow = () => setRound((round) => round + 1);
    addEventListener("theme", follow);
    return () => removeEventListener("theme", follow);
  }, []);
  return document.documentElement.dataset.theme;
}

/** One of the style sheet's, for a canvas. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

prefersDark.addEventListener("change", applyTheme);
