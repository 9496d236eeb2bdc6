import { apiUrl, type Query, useQuery } from "../../api";
import { Form, useAction } from "../../parts/controls";
import { Loaded } from "../../parts/Loaded";
import { Card } from "../../parts/Page";
import { Table } from "../../parts/Table";
import { isStaff, useViewer } from "../../viewer";

export type Subscription = Record<"user" | "rules" | "to", string> &
  Record<"cluster" | "digest", string | null> & { id: number };

const LABELS: Record<string, string> = { "*": "All alerts", "job-end": "The end of each of my jobs" };

export function Subscriptions({ query, hasJobEnds }: { query: Query<Subscription[]>; hasJobEnds?: boolean }) {
  const viewer = useViewer(),
    action = useAction(query.reload),
    getsAlerts = isStaff(viewer);
  const rules = useQuery<{ rule: string; summary: string }[]>(
    getsAlerts ? apiUrl("rules", { q: "alert", fmt: "rule,summary" }) : null,
  );
  return (
    <Card title="Subscriptions">
      <Loaded
        query={query}
        empty={
          getsAlerts || hasJobEnds
            ? "You have none. Add one below."
            : "This site offers no mail at a job's end, and alerts are for its staff."
        }
      >
        {(rows) => (
          <Table
            isWide
            label="Subscriptions"
            rows={rows}
            columns={[
              rows.some((row) => row.user !== viewer.user) && { label: "Whose", cell: (row) => row.user },
              { label: "Of", cell: (row) => LABELS[row.rules] ?? row.rules },
              { label: "Cluster", cell: (row) => row.cluster ?? "All" },
              { label: "When", cell: (row) => (row.digest ? `Once a ${row.digest}` : "At once") },
              { label: "To", cell: (row) => <span class="cut">{row.to}</span> },
              {
                label: "Cancel",
                cell: (row) => (
                  <button onClick={() => action.run("subscribe", { arg: ["cancel", String(row.id)] })}>Cancel</button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
      {(getsAlerts || hasJobEnds) && (
        <Form onSubmit={(values) => action.run("subscribe", values)}>
          <label>
            Tell me of
            <select name="arg">
              {getsAlerts && <option value="all">{LABELS["*"]}</option>}
              {hasJobEnds && <option value="job-end">{LABELS["job-end"]}</option>}
              {rules.answer?.data.map(({ rule, summary }) => (
                <option key={rule} value={rule}>
                  {rule}: {summary}
                </option>
              ))}
            </select>
          </label>
          <label>
            Cluster
            <input name="cluster" placeholder="all" />
          </label>
          {getsAlerts && (
            <>
              <label>
                When
                <select name="digest">
                  <option value="">At once</option>
                  <option value="day">Once a day</option>
                  <option value="week">Once a week</option>
                </select>
              </label>
              <label>
                To
                <input name="to" placeholder="my address" />
              </label>
            </>
          )}
          <button class="main">Subscribe</button>
        </Form>
      )}
      {action.problem}
    </Card>
  );
}
