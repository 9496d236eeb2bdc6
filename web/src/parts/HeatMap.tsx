/* A square for each node. It is one stop for the Tab key, and the arrow keys move within it. */
import { useMemo, useState } from "preact/hooks";
import { percent, uptime } from "../format";
import { type Caption, Figure } from "./Figure";
import { type Load, type Resource, RESOURCES } from "./LoadCharts";

export type NodeLoad = Pick<Load, "host" | "cluster" | "up" | "down" | Resource>;

const SHADES = [0, 1, 2, 3, 4];

function describe(node: NodeLoad): string {
  const figures = Object.entries(RESOURCES)
    .filter(([key]) => node[key as Resource] !== null)
    .map(([key, label]) => `${label} ${percent(node[key as Resource])}`);
  const state = node.up < 1 ? [`${node.down ? "down" : "was down"}, ${uptime(node.up * 100)} uptime`] : [];
  return `${node.host}: ${[...state, ...figures].join(", ")}`;
}

function moveFocus(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const cells = [...event.currentTarget.children] as HTMLElement[],
    at = cells.indexOf(event.target as HTMLElement);
  const width = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width }[event.key];
  if (!move) return;
  event.preventDefault();
  cells[at + move]?.focus();
}

interface Props extends Omit<Caption, "title"> {
  nodes: NodeLoad[];
  resource: Resource;
  linkTo: (node: NodeLoad) => string;
}

export function HeatMap({ nodes, resource, linkTo, ...caption }: Props) {
  const [reading, setReading] = useState("");
  const size = nodes.length <= 200 ? "named" : nodes.length <= 1200 ? "small" : "tiny";
  const cells = useMemo(
    () =>
      nodes.map((node, index) => {
        const value = node[resource];
        const shade = node.down
          ? "hatched down"
          : value === null
            ? "unknown"
            : `shade-${Math.min(4, Math.floor(value / 20))}`;
        return (
          <a
            key={`${node.cluster} ${node.host}`}
            class={shade}
            href={linkTo(node)}
            tabIndex={index ? -1 : 0}
            aria-label={describe(node)}
          >
            {size === "named" && <span>{node.host?.split(".")[0]}</span>}
            {node.up < 1 && !node.down && <i />}
          </a>
        );
      }),
    [nodes, resource, linkTo],
  );
  const read = (event: Event) => setReading((event.target as Element).closest("a")?.getAttribute("aria-label") ?? "");
  return (
    <Figure title={`${RESOURCES[resource]} in use, by node`} {...caption}>
      <div class={`heat ${size}`} onKeyDown={moveFocus} onMouseOver={read} onFocusIn={read}>
        {cells}
      </div>
      <div class="legend">
        <span>
          0%{" "}
          <span class="scale">
            {SHADES.map((shade) => (
              <i key={shade} class={`shade-${shade}`} />
            ))}
          </span>{" "}
          100%
        </span>
        <span>
          <i class="hatched down" />
          Down
        </span>
        <span>
          <i class="was-down" />
          Was down
        </span>
        <span>
          <i class="unknown" />
          Not known
        </span>
        <span class="when unpictured">{reading}</span>
      </div>
    </Figure>
  );
}
