import { useCallback, useMemo } from "preact/hooks";
import { apiUrl, useQuery } from "../api";
import { clusterName, plural, uptime } from "../format";
import { chosen, RangePicker, Tabs, TextFilter } from "../parts/controls";
import { HeatMap, type NodeLoad } from "../parts/HeatMap";
import { ClusterCharts, LoadTotals, refreshOf, type Resource, RESOURCES, sizeText, useLoad } from "../parts/LoadCharts";
import { Loaded, Notice } from "../parts/Loaded";
import { Card, Page, Tag } from "../parts/Page";
import { link, queryOf, type Route } from "../route";
import { asked, carried, type Range, rangeOf } from "../time";

const MOST_LISTED = 30;

function Nodes({
  all,
  cluster,
  range,
  parameters,
}: {
  all: NodeLoad[];
  cluster: string;
  range: Range;
  parameters: Route["parameters"];
}) {
  const nodes = useMemo(
    () =>
      all.filter(
        (node) =>
          (node.cluster ?? "") === cluster && node.host?.toLowerCase().includes((parameters.nodes ?? "").toLowerCase()),
      ),
    [all, parameters.nodes],
  );
  const linkTo = useCallback(
    (node: NodeLoad) => link("node", { cluster, ...carried(range) }, node.host),
    [queryOf(carried(range))],
  );
  const down = nodes.filter((node) => node.up < 1).sort((left, right) => right.down - left.down || left.up - right.up);
  if (nodes.length === 0) return <Notice>No node has that in its name.</Notice>;
  return (
    <>
      <HeatMap
        nodes={nodes}
        resource={chosen(RESOURCES, parameters.show, "cpu") as Resource}
        linkTo={linkTo}
        system={clusterName(cluster)}
        span={range}
      />
      {down.length > 0 && (
        <section aria-label="Nodes that were down">
          <h3>
            {plural(down.length, "node")} {down.length > 1 ? "were" : "was"} down in this time
          </h3>
          <ul class="chips">
            {down.slice(0, MOST_LISTED).map((node) => (
              <li key={node.host}>
                <a href={linkTo(node)}>{node.host}</a> <span class="about">{uptime(node.up * 100)} up</span>
                {node.down > 0 && (
                  <>
                    {" "}
                    <Tag tone="bad">still down</Tag>
                  </>
                )}
              </li>
            ))}
            <li>
              <a href={link("uptime", { cluster })}>All outages</a>
            </li>
          </ul>
        </section>
      )}
    </>
  );
}

export function Cluster({ name: cluster, parameters }: Route) {
  const range = rangeOf(parameters, "day"),
    load = useLoad(range, { cluster });
  const nodes = useQuery<NodeLoad[]>(
    apiUrl("overview", { ...asked(range), cluster, by: "node", fmt: "cluster,host,cpu,res,gpu,gpumem,up,down" }),
    refreshOf(range),
  );
  const rows = load.answer?.data.filter((row) => (row.cluster ?? "") === cluster) ?? [];
  return (
    <Page title={clusterName(cluster)} about={sizeText(rows)} tools={<RangePicker range={range} />}>
      <Card
        title="Nodes"
        tools={
          <>
            <TextFilter label="Name" name="nodes" value={parameters.nodes} hint="any part" />
            <Tabs label="Resource" name="show" value={chosen(RESOURCES, parameters.show, "cpu")} choices={RESOURCES} />
          </>
        }
      >
        <Loaded
          query={nodes}
          hasRange
          empty="No node sent samples in this time. Check the name, or choose a longer time."
        >
          {(all) => <Nodes all={all} cluster={cluster} range={range} parameters={parameters} />}
        </Loaded>
      </Card>
      <Loaded query={load}>
        {() =>
          rows.length > 0 && (
            <Card title="Load" tools={<LoadTotals rows={rows} />}>
              <ClusterCharts rows={rows} system={clusterName(cluster)} span={range} />
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
