import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/figures.css";
import { type ComponentType, render } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { act, apiUrl, ask, type Refusal } from "./api";
import { Alerts } from "./pages/Alerts";
import { Cluster } from "./pages/Cluster";
import { Compare } from "./pages/Compare";
import { Job } from "./pages/Job";
import { Jobs } from "./pages/Jobs";
import { Login } from "./pages/Login";
import { Node } from "./pages/Node";
import { Overview } from "./pages/Overview";
import { Profile } from "./pages/Profile";
import { Reports } from "./pages/Reports";
import { Software } from "./pages/Software";
import { Uptime } from "./pages/Uptime";
import { Usage } from "./pages/Usage";
import { Notice, Problem } from "./parts/Loaded";
import { Page } from "./parts/Page";
import { Search } from "./parts/Search";
import { link, type Route, useRoute } from "./route";
import { restoreScroll } from "./scroll";
import { applyTheme, switchTheme, useTheme } from "./theme";
import { setClock } from "./time";
import { isStaff, useViewer, type Viewer, ViewerContext } from "./viewer";

interface Entry {
  view: ComponentType<Route>;
  /** Of the menu, or the page under which it is. */
  label?: string;
  under?: string;
  needs?: "user" | "staff";
}

const PAGES = new Map<string, Entry>([
  ["", { view: Overview, label: "Overview" }],
  ["cluster", { view: Cluster, under: "" }],
  ["node", { view: Node, under: "" }],
  ["jobs", { view: Jobs, label: "Jobs", needs: "user" }],
  ["job", { view: Job, under: "jobs", needs: "user" }],
  ["compare", { view: Compare, under: "jobs", needs: "user" }],
  ["alerts", { view: Alerts, label: "Alerts", needs: "staff" }],
  ["uptime", { view: Uptime, label: "Uptime" }],
  ["usage", { view: Usage, label: "Usage", needs: "user" }],
  ["software", { view: Software, label: "Software", needs: "user" }],
  ["reports", { view: Reports, label: "Reports", needs: "staff" }],
  ["profile", { view: Profile, needs: "user" }],
  ["login", { view: Login }],
]);

function Bar({ page }: { page: string }) {
  const viewer = useViewer(),
    isDark = useTheme() === "dark",
    current = PAGES.get(page)?.under ?? page;
  const listed = [...PAGES].filter(
    ([, { label, needs }]) => label && (needs === "staff" ? isStaff(viewer) : !needs || viewer.user),
  );
  return (
    <header class="bar">
      <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <a class="brand" href={link("")}>
        <img src="icon.svg" alt="" />
        {viewer.site || "jobsight"}
      </a>
      <nav aria-label="Pages">
        {listed.map(([name, { label }]) => (
          <a key={name} href={link(name)} aria-current={name === current ? "page" : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {viewer.user && <Search />}
      <div class="own">
        <button class="quiet" onClick={switchTheme}>
          {isDark ? "Light" : "Dark"}
        </button>
        <a href={link(viewer.user ? "profile" : "login")}>{viewer.user ?? "Log in"}</a>
      </div>
    </header>
  );
}

function Content(route: Route) {
  const viewer = useViewer(),
    entry = PAGES.get(route.page),
    [error] = useErrorBoundary() as [Error?, (() => void)?];
  if (entry?.needs === "staff" && viewer.user && !isStaff(viewer)) {
    return (
      <Page title={entry.label ?? ""}>
        <Notice isBad>This page is for the site's staff. Ask an administrator if you need it.</Notice>
      </Page>
    );
  }
  if (error || !entry) {
    return (
      <Page title={error ? "This view cannot be shown" : "There is no such page"}>
        <Notice>
          {error?.message ?? "Check the link."} <a href={link("")}>Go to the overview</a>
        </Notice>
      </Page>
    );
  }
  return entry.needs && !viewer.user ? <Login /> : <entry.view {...route} />;
}

function App({ spentLink }: { spentLink?: Refusal }) {
  const route = useRoute(),
    main = useRef<HTMLElement>(null),
    place = `${route.page}/${route.name}`;
  const firstPlace = useRef(place);
  useEffect(() => {
    if (place === firstPlace.current) return;
    firstPlace.current = "";
    main.current?.focus({ preventScroll: true });
    return restoreScroll();
  }, [place]);
  return (
    <>
      <Bar page={route.page} />
      <main ref={main} tabIndex={-1}>
        {spentLink && place === firstPlace.current && (
          <Notice isBad>You are not logged in: {spentLink.message}.</Notice>
        )}
        <Content key={place} {...route} />
      </main>
    </>
  );
}

/** A link of `jobsight login` leaves the address bar and the history at once. */
async function takeLink(): Promise<Refusal | undefined> {
  const secret = /^#login=(.+)/.exec(location.hash)?.[1];
  if (!secret) return;
  history.replaceState(null, "", localStorage.getItem("wanted") ?? link(""));
  localStorage.removeItem("wanted");
  return act("session", {}, secret).then(
    () => undefined,
    (refusal: Refusal) => refusal,
  );
}

async function start(): Promise<void> {
  const spentLink = await takeLink();
  try {
    const viewer = (await ask<Viewer>(apiUrl("whoami"))).data;
    setClock(viewer.now);
    render(
      <ViewerContext.Provider value={viewer}>
        <App spentLink={viewer.user ? undefined : spentLink} />
      </ViewerContext.Provider>,
      document.body,
    );
  } catch (refusal) {
    render(
      <main>
        <Problem refusal={refusal as Refusal} retry={() => location.reload()} />
      </main>,
      document.body,
    );
  }
}

addEventListener("hashchange", () => location.hash.startsWith("#login=") && location.reload());
applyTheme();
void start();
