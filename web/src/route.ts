/* The part of the URL after the # holds the whole view. */
import { useLayoutEffect, useState } from "preact/hooks";

export type Parameters = Record<string, string | number | boolean | null | undefined | string[]>;

export interface Route {
  page: string;
  name: string;
  parameters: Record<string, string>;
}

export function queryOf(parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([key, value]) =>
    [value]
      .flat()
      .filter((one) => one != null && one !== "" && one !== false)
      .map((one) => `${key}=${encodeURIComponent(String(one)).replace(/%3A/g, ":").replace(/%2C/g, ",")}`),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}

export function link(page: string, parameters: Parameters = {}, name?: string | number | null): string {
  return `#/${page}${name ? `/${encodeURIComponent(name)}` : ""}${queryOf(parameters)}`;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function currentRoute(): Route {
  const [, page = "", name = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, name: decoded(name), parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** This view with some changes. A list starts from its first page again. */
export function changed(parameters: Parameters): string {
  const route = currentRoute();
  return link(route.page, { ...route.parameters, offset: null, ...parameters }, route.name);
}

export function change(parameters: Parameters): void {
  location.hash = changed(parameters);
}

export function useRoute(): Route {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return currentRoute();
}

/** A change that Back should not have to undo, and that leaves a list on its page. */
export function adjust(parameters: Parameters): void {
  location.replace(changed({ offset: currentRoute().parameters.offset, ...parameters }));
}

export function toggled(list: string[], item: string): string[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
