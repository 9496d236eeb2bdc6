import { apiUrl, useQuery } from "../api";
import { count, plural } from "../format";
import { type Action, chosen, CopyButton, Menu, Tabs, TextFilter, useAction } from "../parts/controls";
import { fieldsFor, type JobRow, JobTable } from "../parts/JobTable";
import { Loaded } from "../parts/Loaded";
import { Card, Page, Tag } from "../parts/Page";
import { offsetOf, PAGE_ROWS, Pager, Table } from "../parts/Table";
import { link, type Route } from "../route";
import { fixed, HOUR, seconds, spanText, timeText } from "../time";

type Alert = Record<"rule" | "state" | "first_seen" | "last_seen" | "evidence", string> &
  Record<
    "user" | "host" | "cluster" | "project" | "partition" | "jobs" | "advice" | "fit" | "draft" | "handled_by",
    string | null
  > & { id: number; waiting: number | null };

function Entry({ alert, action }: { alert: Alert; action: Action }) {
  const { id, state, user, host, cluster, draft } = alert,
    span = { from: seconds(alert.first_seen), to: seconds(alert.last_seen) };
  const button = (label: string, verb: string, length?: string) => (
    <button onClick={() => action.run("alerts", { arg: [verb, String(id)], for: length })}>{label}</button>
  );
  const isOneHost = host && !/[[,]/.test(host);
  return (
    <li aria-label={`Alert ${id}`}>
      <div class="head">
        <h2>
          <Tag tone={state === "open" ? "warn" : undefined}>{alert.rule}</Tag>{" "}
          {user ? <a href={link("jobs", { user, cluster })}>{user}</a> : (alert.project ?? alert.partition)}
          {(host ?? cluster) && (user ?? alert.project ?? alert.partition) && " on "}
          {isOneHost ? (
            <a href={link("node", { cluster, ...fixed({ from: span.from - HOUR, to: span.to + HOUR }) }, host)}>
              {host}
            </a>
          ) : (
            (host ?? cluster)
          )}
        </h2>
        <div class="tools">
          {state !== "open" && (
            <span class="about">
              {state}
              {alert.handled_by && ` by ${alert.handled_by}`}
            </span>
          )}
          {state === "open" ? button("Acknowledge", "ack") : button("Reopen", "reopen")}
          {(state === "open" || state === "acknowledged") && (
            <>
              <Menu label="Snooze">
                {button("For a day", "snooze", "1d")}
                {button("For a week", "snooze", "1w")}
                {button("For a month", "snooze", "30d")}
              </Menu>
              {button("Resolve", "resolve")}
            </>
          )}
        </div>
      </div>
      <p>
        {alert.evidence}
        {!!alert.waiting && <b> {plural(alert.waiting, "other user")} competed for it.</b>}
        {alert.fit && ` It would fit on ${alert.fit}.`}
        {!user && ` ${alert.advice ?? ""}`}
      </p>
      <p class="about">
        {spanText(span)}
        {alert.waiting === 0 && " · Nobody else was kept waiting"}
        {alert.jobs?.split(",").map((job) => (
          <span key={job}>
            {" "}
            · <a href={link("job", { cluster }, job)}>Job {job}</a>
          </span>
        ))}
      </p>
      {draft && (
        <details>
          <summary>A message for the user</summary>
          <pre>{draft}</pre>
          <CopyButton label="Copy the message" text={() => draft} />
        </details>
      )}
    </li>
  );
}

function List({ parameters }: Route) {
  const offset = offsetOf(parameters),
    isAll = parameters.tab === "all";
  const alerts = useQuery<Alert[]>(
    apiUrl("alerts", {
      all: isAll,
      user: parameters.user,
      rule: parameters.rule && `*${parameters.rule}*`,
      sort: "-last_seen",
      offset: offset || null,
      limit: PAGE_ROWS,
      fmt: "all,draft",
    }),
    () => 60_000,
  );
  const action = useAction(alerts.reload);
  return (
    <>
      <div class="tools filters">
        <TextFilter label="Rule" name="rule" value={parameters.rule} />
        <TextFilter label="User" name="user" value={parameters.user} hint="in full" />
        <span class="about" role="status">
          {action.said}
        </span>
      </div>
      {action.problem}
      <Loaded
        query={alerts}
        empty={
          <>
            No alerts{parameters.rule || parameters.user ? " match" : isAll ? "" : " are open"}.{" "}
            <a href={link("profile")}>Subscribe</a> to be told of new ones.
          </>
        }
      >
        {(rows, { hasMore }) => (
          <>
            <ul class="alerts">
              {rows.map((alert) => (
                <Entry key={alert.id} alert={alert} action={action} />
              ))}
            </ul>
            <Pager offset={offset} shown={rows.length} hasMore={hasMore} />
          </>
        )}
      </Loaded>
    </>
  );
}

type Offender = Record<"user" | "rule" | "last_seen", string> &
  Record<"alerts" | "open" | "jobs", number> & { host: string | null };

function Offenders() {
  const offenders = useQuery<Offender[]>(apiUrl("alerts", { by: "user", limit: PAGE_ROWS }));
  return (
    <Loaded query={offenders} empty="Nobody has had an alert.">
      {(rows) => (
        <Table
          label="Repeat offenders"
          rows={rows}
          columns={[
            { label: "User", cell: ({ user }) => <a href={link("alerts", { tab: "all", user })}>{user}</a> },
            {
              label: "Alerts",
              cell: (row) => count(row.alerts),
              isNumber: true,
              bar: (row) => row.alerts / (rows[0]?.alerts ?? 1),
            },
            { label: "Open", cell: (row) => count(row.open), isNumber: true },
            { label: "Jobs", cell: (row) => count(row.jobs), isNumber: true },
            { label: "Rules", cell: (row) => row.rule },
            { label: "Nodes", cell: (row) => row.host },
            { label: "Last seen (UTC)", cell: (row) => timeText(row.last_seen) },
          ]}
        />
      )}
    </Loaded>
  );
}

function Stuck() {
  const columns = ["job", "user", "cmd", "cluster", "host", "start", "end", "runtime", "outcome"];
  const jobs = useQuery<JobRow[]>(
    apiUrl("jobs", {
      user: "-",
      zombie: true,
      whole: true,
      from: "7d",
      sort: "-end",
      limit: PAGE_ROWS,
      fmt: fieldsFor(columns),
    }),
  );
  return (
    <>
      <p class="about">
        Jobs of the last week with a defunct process. GPU memory that is held for a process that is gone is among the{" "}
        <a href={link("alerts", { rule: "zombie" })}>zombie alerts</a>.
      </p>
      <Loaded query={jobs} empty="No job has had one.">
        {(rows) => <JobTable rows={rows} columns={columns} />}
      </Loaded>
    </>
  );
}

const TABS = { open: "Open", all: "All", offenders: "Repeat offenders", stuck: "Stuck processes" };

export function Alerts(route: Route) {
  const tab = chosen(TABS, route.parameters.tab, "open");
  return (
    <Page title="Alerts" tools={<Tabs label="Alerts" name="tab" value={tab} choices={TABS} />}>
      <Card>{tab === "offenders" ? <Offenders /> : tab === "stuck" ? <Stuck /> : <List {...route} />}</Card>
    </Page>
  );
}
