import { apiUrl, useQuery } from "../api";
import { useAction } from "../parts/controls";
import { Page } from "../parts/Page";
import { link } from "../route";
import { useViewer } from "../viewer";
import { Address, type OwnAddress } from "./profile/Address";
import { type Subscription, Subscriptions } from "./profile/Subscriptions";
import { Tokens } from "./profile/Tokens";

export function Profile() {
  const viewer = useViewer(),
    address = useQuery<OwnAddress[]>(apiUrl("address"));
  const subscriptions = useQuery<Subscription[]>(apiUrl("subscribe"));
  const logout = useAction(() => {
    history.replaceState(null, "", link(""));
    location.reload();
  });
  return (
    <Page
      title={viewer.user ?? ""}
      about={`Your role is ${viewer.role}.`}
      tools={viewer.way === "session" && <button onClick={() => logout.run("logout", {})}>Log out</button>}
    >
      <Subscriptions query={subscriptions} hasJobEnds={address.answer?.data[0]?.job_end} />
      <div class="columns">
        <Address query={address} onChange={() => [address, subscriptions].forEach((query) => query.reload())} />
        <Tokens />
      </div>
    </Page>
  );
}
