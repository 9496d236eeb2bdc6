import { apiUrl, useQuery } from "../api";
import { count, percent } from "../format";
import { fieldsFor, JOB_COLUMNS, jobLink, type JobRow } from "../parts/JobTable";
import { Loaded, Notice } from "../parts/Loaded";
import { Card, Page } from "../parts/Page";
import { Table } from "../parts/Table";
import { link, type Route } from "../route";

const FIELDS = [
  "user",
  "name",
  "cmd",
  "host",
  "start",
  "outcome",
  "runtime",
  "req-cpus",
  "cpu-avg",
  "cpu-eff",
  "req-mem",
  "res-peak",
  "mem-eff",
  "req-gpus",
  "gpu-eff",
  "gpumem-peak",
  "read",
  "written",
  "wasted-cpu-hours",
  "findings",
];

const KINDS = new Map([
  ...JOB_COLUMNS,
  [
    "speed-up",
    { label: "Speed-up over the first", show: (value: number | null) => (value ? `${count(value)}×` : "–") },
  ],
  ["parallel-eff", { label: "Parallel efficiency", show: percent }],
]);

export function Compare({ parameters: { jobs, cluster, host } }: Route) {
  const fields = [...FIELDS.slice(0, 7), "speed-up", "parallel-eff", ...FIELDS.slice(7)];
  const ids = jobs?.split(",") ?? [],
    sharedId = ids.find((id, index) => ids.indexOf(id) < index);
  const query = useQuery<JobRow[]>(
    jobs && !sharedId ? apiUrl("compare", { arg: ids, cluster, host, limit: 20, fmt: fieldsFor(fields) }) : null,
  );
  return (
    <Page title="Jobs side by side">
      {!jobs ? (
        <Notice>
          Tick two or more in <a href={link("jobs")}>the list of jobs</a>.
        </Notice>
      ) : sharedId ? (
        <Notice isBad>
          Two of these jobs have the id {sharedId}, and a comparison tells jobs apart by their ids. Go back and tick
          only one of them, or see{" "}
          <a href={link("jobs", { user: "-", cluster, host, q: `job = ${sharedId}` })}>the jobs with that id</a> in one
          list.
        </Notice>
      ) : (
        <Card>
          <Loaded query={query}>
            {(rows, { warning }) => (
              <div class="stack paired">
                {warning.includes("have this id") && (
                  <Notice>
                    Several jobs have had one of these ids, and this shows the newest. Check its start and nodes.
                  </Notice>
                )}
                <Table
                  label="Jobs side by side"
                  rows={["job", ...fields].filter((field) => rows.some((row) => row[field] != null))}
                  columns={[
                    { label: "Figure", cell: (field) => <span class="about">{KINDS.get(field)?.label}</span> },
                    ...rows.map((row, index) => ({
                      label: index ? `Job ${index + 1}` : "First job",
                      cell: (field: string) =>
                        field === "job" ? (
                          <a href={jobLink(row)}>{row.job}</a>
                        ) : (
                          KINDS.get(field)?.show(row[field] as never, row)
                        ),
                    })),
                  ]}
                />
              </div>
            )}
          </Loaded>
        </Card>
      )}
    </Page>
  );
}
