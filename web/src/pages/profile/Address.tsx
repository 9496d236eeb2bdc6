import type { Query } from "../../api";
import { Form, useAction } from "../../parts/controls";
import { Loaded } from "../../parts/Loaded";
import { Card } from "../../parts/Page";

export interface OwnAddress {
  address: string | null;
  pending: string | null;
  chosen: boolean;
  job_end: boolean;
}

export function Address({ query, onChange }: { query: Query<OwnAddress[]>; onChange: () => void }) {
  const action = useAction(onChange),
    run = (...words: string[]) => action.run("address", { arg: words });
  return (
    <Card title="Mail address">
      <Loaded query={query}>
        {([own]) => (
          <>
            <p>
              {own?.address ? (
                <>
                  Your mail goes to <b>{own.address}</b>.{" "}
                </>
              ) : (
                "The site knows no address of yours. "
              )}
              {own?.chosen && <button onClick={() => run("reset")}>Stop using it</button>}
            </p>
            <Form onSubmit={({ address = "" }) => run("set", address)}>
              <label>
                Another address
                <input type="email" name="address" required autocomplete="email" />
              </label>
              <button>Send a code to it</button>
            </Form>
            {own?.pending && (
              <Form onSubmit={({ code = "" }) => run("confirm", code.trim())}>
                <label>
                  The code sent to {own.pending}
                  <input name="code" required autocomplete="one-time-code" />
                </label>
                <button class="main">Confirm</button>
              </Form>
            )}
          </>
        )}
      </Loaded>
      {action.problem}
    </Card>
  );
}
