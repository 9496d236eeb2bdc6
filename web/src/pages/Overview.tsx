import { clusterName, groups } from "../format";
import { RangePicker } from "../parts/controls";
import { ClusterCharts, LoadTotals, sizeText, useLoad } from "../parts/LoadCharts";
import { Loaded } from "../parts/Loaded";
import { Card, Page } from "../parts/Page";
import { link, type Route } from "../route";
import { carried, rangeOf } from "../time";

export function Overview({ parameters }: Route) {
  const range = rangeOf(parameters, "day"),
    load = useLoad(range);
  return (
    <Page title="Overview" tools={<RangePicker range={range} />}>
      <Loaded query={load} hasRange empty="No node sent samples in this time. Choose a longer one, or start an agent.">
        {(all) =>
          groups(all, (row) => row.cluster).map(([cluster, rows]) => (
            <Card
              key={cluster}
              title={<a href={link("cluster", carried(range), cluster)}>{clusterName(cluster)}</a>}
              about={sizeText(rows)}
              tools={<LoadTotals rows={rows} />}
            >
              <ClusterCharts rows={rows} system={clusterName(cluster)} span={range} />
            </Card>
          ))
        }
      </Loaded>
    </Page>
  );
}
