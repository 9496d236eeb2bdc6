/* Who is looking. The server decides what they get; this only keeps what they cannot use out of their way. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";

export interface Viewer {
  user: string | null;
  role: string;
  way: string;
  site: string;
  now: string;
}

export const ViewerContext = createContext<Viewer>({ user: null, role: "public", way: "none", site: "", now: "" });

export function useViewer(): Viewer {
  return useContext(ViewerContext);
}

export function isStaff(viewer: Viewer): boolean {
  return viewer.role === "staff" || viewer.role === "admin";
}
