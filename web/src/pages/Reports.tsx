import { apiUrl, useQuery } from "../api";
import { capital } from "../format";
import type { Load } from "../parts/LoadCharts";
import { Loaded } from "../parts/Loaded";
import { Card, Page, Tag } from "../parts/Page";
import { Table } from "../parts/Table";
import { now, type Period, periodAround, seconds } from "../time";

const MOST_PERIODS = 12;

function Periods({ period, first, last }: { period: Period; first: number; last: number }) {
  const spans = [];
  for (
    let span = periodAround(period, last);
    span.to > first && spans.length < MOST_PERIODS;
    span = periodAround(period, span.from - 1)
  ) {
    spans.push(span);
  }
  const open = (label: string, isPublic: boolean) => (
    <a
      href={apiUrl("report", { period: label, public: isPublic })}
      target="_blank"
      rel="noopener"
      aria-label={`${isPublic ? "Public" : "Full"} report for ${label}`}
    >
      {isPublic ? "Public" : "Full"}
    </a>
  );
  return (
    <Card title={`${capital(period)}s`}>
      <Table
        label={`Reports by ${period}`}
        rows={spans}
        columns={[
          {
            label: capital(period),
            cell: (span) => (
              <>
                {span.label} {span.to > now() && <Tag>so far</Tag>}
              </>
            ),
          },
          { label: "With names", cell: (span) => open(span.label, false) },
          { label: "Without", cell: (span) => open(span.label, true) },
        ]}
      />
    </Card>
  );
}

export function Reports() {
  const days = useQuery<Load[]>(apiUrl("overview", { from: "5y", width: 400, q: "cpu >= 0", fmt: "start,end" }));
  return (
    <Page title="Reports" about="Each is made when you open it, which can take a minute. Print it to get a PDF.">
      <Loaded query={days} empty="There are no records to report on. Start an agent, or import Sonar's logs.">
        {(rows) => (
          <div class="columns narrow">
            {(["quarter", "month", "year"] as const).map((period) => (
              <Periods
                key={period}
                period={period}
                first={Math.min(...rows.map((row) => seconds(row.start)))}
                last={Math.max(...rows.map((row) => seconds(row.end))) - 1}
              />
            ))}
          </div>
        )}
      </Loaded>
    </Page>
  );
}
