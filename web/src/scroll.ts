/* Back returns to where one was on a page, once its data has made it long enough again. */
const PATIENCE_MS = 5000;
const places = new Map<string, number>();
let isFollowingLink = false;

history.scrollRestoration = "manual";
addEventListener("click", () => (isFollowingLink = true), true);
addEventListener("keydown", (event) => (isFollowingLink = event.key === "Enter"), true);
addEventListener("hashchange", (event) => {
  places.set(event.oldURL, scrollY);
  if (isFollowingLink) places.delete(event.newURL);
  isFollowingLink = false;
});

/** Returns what calls it off. */
export function restoreScroll(): () => void {
  const wanted = places.get(location.href) ?? 0;
  const observer = new ResizeObserver(() => {
    scrollTo(0, wanted);
    if (scrollY >= wanted - 1) observer.disconnect();
  });
  observer.observe(document.body);
  setTimeout(() => observer.disconnect(), PATIENCE_MS);
  return () => observer.disconnect();
}
