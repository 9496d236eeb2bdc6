import { apiUrl, literally, useQuery } from "../../api";
import { CopyButton, Form, useAction } from "../../parts/controls";
import { Loaded, Notice } from "../../parts/Loaded";
import { Card } from "../../parts/Page";
import { Table } from "../../parts/Table";
import { timeText } from "../../time";
import { useViewer } from "../../viewer";

type Token = Record<"role" | "kind" | "created", string> & { id: number; expires: string | null };

export function Tokens() {
  const viewer = useViewer(),
    tokens = useQuery<Token[]>(apiUrl("token", { q: `user =~ '^${literally(viewer.user ?? "")}$'` }));
  const action = useAction(tokens.reload);
  return (
    <Card
      title="Tokens and logins"
      about="A token lets a script or another machine see your jobs. Revoking one also ends what was got with it."
    >
      <Loaded query={tokens} empty="You have none. Make one below.">
        {(rows) => (
          <Table
            isWide
            label="Tokens"
            rows={rows}
            columns={[
              { label: "Kind", cell: (row) => row.kind },
              { label: "Role", cell: (row) => row.role },
              { label: "Made (UTC)", cell: (row) => timeText(row.created) },
              { label: "Expires", cell: (row) => (row.expires ? timeText(row.expires) : "Never") },
              {
                label: "Revoke",
                cell: (row) => (
                  <button
                    onClick={() =>
                      confirm(`Revoke this ${row.kind}? That cannot be undone.`) &&
                      action.run("token", { arg: ["revoke", String(row.id)] })
                    }
                  >
                    Revoke
                  </button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
      <Form onSubmit={({ expires }) => action.run("token", { arg: "create", expires })}>
        <label>
          Good for
          <select name="expires">
            <option value="30d">A month</option>
            <option value="90d">Three months</option>
            <option value="365d">A year</option>
          </select>
        </label>
        <button>Make a token</button>
      </Form>
      {action.said.startsWith("jst_") && (
        <Notice>
          It is shown only now. Put it into <code>~/.config/jobsight/token</code>: <code>{action.said}</code>{" "}
          <CopyButton label="Copy" text={() => action.said} />
        </Notice>
      )}
      {action.problem}
    </Card>
  );
}
