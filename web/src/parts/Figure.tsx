import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { type Span, spanText } from "../time";
import { savePicture } from "./picture";

export interface Caption {
  title: string;
  /** The cluster, node or job. */
  system: string;
  span: Span;
}

/** Any chart says what it is of and when, also as a picture. */
export function Figure({ title, system, span, children }: Caption & { children: ComponentChildren }) {
  const figure = useRef<HTMLElement>(null);
  return (
    <figure ref={figure}>
      <figcaption>
        <div>
          <b>{title}</b>{" "}
          <span class="about">
            {system} · {spanText(span)}
          </span>
        </div>
        <button
          class="quiet unpictured"
          aria-label={`Save PNG of ${title}, ${system}`}
          onClick={() => figure.current && savePicture(figure.current, `${system} ${title}`)}
        >
          Save PNG
        </button>
      </figcaption>
      {children}
    </figure>
  );
}
