import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

interface Props {
  title: string;
  about?: ComponentChildren;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, about, tools, children }: Props) {
  useEffect(() => {
    document.title = `${title} · jobsight`;
  }, [title]);
  return (
    <>
      <div class="head">
        <div>
          <h1>{title}</h1>
          {about && <p class="about">{about}</p>}
        </div>
        {tools && <div class="tools">{tools}</div>}
      </div>
      {children}
    </>
  );
}

export function Card({ title, about, tools, children }: Omit<Props, "title"> & { title?: ComponentChildren }) {
  return (
    <section class="card">
      {(title || tools) && (
        <div class="head">
          <div>
            {title && <h2>{title}</h2>}
            {about && <p class="about">{about}</p>}
          </div>
          {tools && <div class="tools">{tools}</div>}
        </div>
      )}
      {children}
    </section>
  );
}

/** Each is a label and a value, and is left out if it is false. */
export type Fact = [string, ComponentChildren] | false | null | undefined | "";

export function Facts({ facts, isLarge }: { facts: Fact[]; isLarge?: boolean }) {
  return (
    <dl class={isLarge ? "facts large" : "facts"}>
      {facts.map(
        (fact) =>
          fact && (
            <div key={fact[0]}>
              <dt>{fact[0]}</dt>
              <dd>{fact[1]}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Tag({ tone, children }: { tone?: "good" | "warn" | "bad" | "live"; children: ComponentChildren }) {
  return <span class={`tag ${tone ?? ""}`}>{children}</span>;
}
