import { count } from "../../format";
import { CopyButton } from "../../parts/controls";
import { Card, Tag } from "../../parts/Page";
import type { Advice, Finding } from "./report";

function Entry({ finding }: { finding: Finding }) {
  return (
    <li class={finding.severity}>
      <div>
        <Tag tone={finding.severity === "warning" ? "warn" : undefined}>
          {finding.severity === "verdict" ? "scaling" : finding.rule}
        </Tag>{" "}
        {finding.evidence}
        {!!finding.wasted_hours && ` That wasted ${count(finding.wasted_hours)} ${finding.wasted_unit} hours.`}
      </div>
      {finding.advice && <b>{finding.advice}</b>}
    </li>
  );
}

export function Findings({ advice: { findings, verdict, enough_evidence } }: { advice: Advice }) {
  return (
    <Card title="Findings">
      {findings.length === 0 && (
        <p>
          {enough_evidence === false
            ? "There are too few samples for advice on its use."
            : "No rule found anything to change, in what was measured."}
        </p>
      )}
      <ul class="findings">
        {[...findings, ...(verdict ? [verdict] : [])].map((finding) => (
          <Entry key={finding.rule} finding={finding} />
        ))}
      </ul>
    </Card>
  );
}

export function NextRequest({ advice: { sbatch } }: { advice: Advice }) {
  const lines = sbatch.map((option) => `#SBATCH ${option}\n`).join("");
  return lines ? (
    <Card title="Request this next time" tools={<CopyButton label="Copy" text={() => lines} />}>
      <pre>{lines}</pre>
    </Card>
  ) : null;
}
