import { useEffect } from "preact/hooks";
import { Card, Page } from "../parts/Page";
import { currentRoute, link } from "../route";

export function Login() {
  // The link opens in a new tab, which then goes on to what was asked for here.
  useEffect(() => {
    if (currentRoute().page !== "login") localStorage.setItem("wanted", location.hash);
  }, []);
  return (
    <Page title="Log in">
      <Card>
        <p>On a login node, run this, and open the link that it prints. It works once, within ten minutes.</p>
        <pre>jobsight login</pre>
        <p class="about">
          Without a login there is <a href={link("")}>the overview</a> of load and uptime, unless the site has turned
          that off.
        </p>
      </Card>
    </Page>
  );
}
