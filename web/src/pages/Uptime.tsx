import { apiUrl, useQuery } from "../api";
import { capital, clusterName, count, duration, groups, uptime } from "../format";
import { chosen, CopyButton, ShareButton, Tabs, TextFilter } from "../parts/controls";
import { UpChart, useLoad } from "../parts/LoadCharts";
import { Loaded } from "../parts/Loaded";
import { Card, Facts, Page } from "../parts/Page";
import { Table } from "../parts/Table";
import { changed, link, type Route } from "../route";
import { fixed, iso, now, type Period, periodAround, PERIODS, seconds, type Span } from "../time";

interface Summary {
  cluster: string | null;
  host: string | null;
  up_pct: number;
  down: number;
  outages: number;
}

const MOST_LISTED = 15;
const CHOICES = Object.fromEntries(PERIODS.map((period) => [period, capital(period)]));

function Outages({ rows, span }: { rows: Summary[]; span: Span }) {
  const nodes = rows.filter((row) => row.host).sort((left, right) => right.down - left.down);
  if (nodes.length === 0) return null;
  return (
    <>
      <Table
        label={`Outages of ${clusterName(nodes[0]?.cluster)}`}
        rows={nodes.slice(0, MOST_LISTED)}
        columns={[
          {
            label: "Node",
            cell: ({ cluster, host }) => <a href={link("node", { cluster, ...fixed(span) }, host)}>{host}</a>,
          },
          { label: "Uptime", cell: (row) => uptime(row.up_pct), isNumber: true },
          { label: "Outages", cell: (row) => count(row.outages), isNumber: true },
          {
            label: "Down for",
            cell: (row) => duration(row.down),
            isNumber: true,
            bar: (row) => row.down / (nodes[0]?.down ?? 1),
          },
        ]}
      />
      {nodes.length > MOST_LISTED && (
        <p class="about">The text below has all {count(nodes.length)} nodes that were down.</p>
      )}
    </>
  );
}

export function Uptime({ parameters }: Route) {
  const period = chosen(CHOICES, parameters.period, "month") as Period,
    { cluster, host } = parameters;
  const span = periodAround(period, seconds(parameters.at ?? "") || now());
  // Zooming a chart sets a range of its own.
  const zoom = { from: seconds(parameters.from ?? ""), to: seconds(parameters.to ?? "") },
    shown = zoom.from < zoom.to ? zoom : span;
  const question = { ...fixed(shown), cluster, host, summary: true, quick: true, q: "outages > 0" };
  const load = useLoad(shown, { cluster, host }),
    summary = useQuery<Summary[]>(apiUrl("uptime", question));
  const text = useQuery<string>(apiUrl("uptime", { ...question, json: "false" }));
  const whole = { from: null, to: null },
    dayOf = (time: number) => iso(time).slice(0, 10);
  return (
    <Page
      title={`Uptime: ${shown === span ? span.label : "a part of it"}`}
      tools={
        <>
          <TextFilter label="Cluster" name="cluster" value={cluster} />
          <TextFilter label="Nodes" name="host" value={host} hint="c[1-4]" />
          <Tabs label="Period" name="period" value={period} choices={CHOICES} also={whole} />
          <a class="button" href={changed({ ...whole, at: dayOf(span.from - 1) })}>
            Earlier
          </a>
          {span.to < now() && (
            <a class="button" href={changed({ ...whole, at: dayOf(span.to) })}>
              Later
            </a>
          )}
          <ShareButton pinned={{ period, at: dayOf(span.from) }} />
        </>
      }
    >
      <Loaded
        query={load}
        hasRange
        empty={`No such node sent samples in this ${period}. Check the names, or try another.`}
      >
        {(all) => (
          <>
            {groups(all, (row) => row.cluster).map(([name, rows]) => {
              const own = summary.answer?.data.filter((row) => row.cluster === name),
                total = own?.find((row) => !row.host);
              return (
                <Card
                  key={name}
                  title={host ? `${host} of ${clusterName(name)}` : clusterName(name)}
                  tools={
                    own && (
                      <Facts
                        isLarge
                        facts={[
                          ["Uptime", uptime(total?.up_pct ?? 100)],
                          ["Outages", count(total?.outages ?? 0)],
                          ["Node time lost", duration(total?.down ?? 0)],
                        ]}
                      />
                    )
                  }
                >
                  <UpChart rows={rows} system={host ?? clusterName(name)} span={shown} />
                  <Loaded query={summary}>{() => <Outages rows={own ?? []} span={shown} />}</Loaded>
                </Card>
              );
            })}
            <Card
              title="For an email"
              tools={<CopyButton label="Copy the text" text={() => text.answer?.data ?? ""} />}
            >
              <Loaded query={text}>{(lines) => <pre tabIndex={0}>{lines}</pre>}</Loaded>
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}
