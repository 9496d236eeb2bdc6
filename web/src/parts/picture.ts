/* Saves a figure as it is shown, by painting its boxes, canvases and texts onto one canvas. */
import { colour } from "../theme";

const MARGIN = 16;
const SCALE = 2;

/** What marks downtime, so that it does not rest on a colour. */
export function hatching(context: CanvasRenderingContext2D, scale = 1): CanvasPattern | string {
  const tile = document.createElement("canvas"),
    size = (tile.width = tile.height = Math.round(7 * scale));
  const pen = tile.getContext("2d");
  if (!pen) return colour("bad");
  pen.strokeStyle = colour("hatch");
  pen.lineWidth = 1.5 * scale;
  for (const shift of [-size, 0, size]) {
    pen.moveTo(shift, size);
    pen.lineTo(shift + size, 0);
  }
  pen.stroke();
  return context.createPattern(tile, "repeat") ?? colour("bad");
}

function paintText(context: CanvasRenderingContext2D, text: Text, style: CSSStyleDeclaration): void {
  const range = document.createRange();
  context.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
  context.fillStyle = style.color;
  context.textBaseline = "middle";
  // Word by word, since a text may be wrapped.
  for (const word of text.data.matchAll(/\S+/g)) {
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    const box = range.getBoundingClientRect();
    if (box.width) context.fillText(word[0], box.x, box.y + box.height / 2, box.width);
  }
}

function paint(context: CanvasRenderingContext2D, element: Element): void {
  const style = getComputedStyle(element),
    box = element.getBoundingClientRect();
  if (style.display === "none" || element.matches(".unpictured, .u-over")) return;
  context.fillStyle = style.backgroundColor;
  context.fillRect(box.x, box.y, box.width, box.height);
  if (element.matches(".hatched")) {
    context.fillStyle = hatching(context);
    context.fillRect(box.x, box.y, box.width, box.height);
  }
  if (element.matches(".unknown, .down")) {
    context.strokeStyle = colour(element.matches(".down") ? "bad" : "edge");
    context.strokeRect(box.x + 0.5, box.y + 0.5, box.width - 1, box.height - 1);
  }
  if (element instanceof HTMLCanvasElement) context.drawImage(element, box.x, box.y, box.width, box.height);
  for (const child of element.childNodes) {
    if (child instanceof Element) paint(context, child);
    else if (child instanceof Text) paintText(context, child, style);
  }
}

export function savePicture(figure: HTMLElement, name: string): void {
  const box = figure.getBoundingClientRect(),
    canvas = document.createElement("canvas");
  // A table may be wider than the screen.
  const table = figure.querySelector(".scrolls");
  table?.scrollTo(0, 0);
  canvas.width = (Math.max(box.width, table?.scrollWidth ?? 0) + 2 * MARGIN) * SCALE;
  canvas.height = (box.height + 2 * MARGIN) * SCALE;
  const context = canvas.getContext("2d");
  if (!context) return;
  context.fillStyle = colour("card");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.setTransform(SCALE, 0, 0, SCALE, (MARGIN - box.x) * SCALE, (MARGIN - box.y) * SCALE);
  paint(context, figure);
  canvas.toBlob((blob) => {
    if (!blob) return;
    const anchor = document.createElement("a");
    anchor.href = URL.createObjectURL(blob);
    anchor.download = `${name.replace(/[^\w.]+/g, "-")}.png`;
    anchor.click();
    setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
  });
}
