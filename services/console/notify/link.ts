import type { Config } from "#shared/config/config.js";
import { dashboardLink } from "#shared/runtime/dashboard-token.js";
import { httpAddress } from "#shared/runtime/service-settings.js";
import type { Notification } from "./notification.js";

/** Never holds the token: whoever reads a channel must not be able to approve. Null where the address is unknown. */
export function linkTo(config: Config, { task, approval }: Notification): string | null {
  const { port } = httpAddress("console", config);
  if (!config.http.publicUrl && port === 0) return null;
  const page = [...(task ? ["tasks", task] : []), ...(task && approval ? ["approvals", approval] : [])];
  return new URL(`${dashboardLink(config, port, undefined)}#/${page.map(encodeURIComponent).join("/")}`).href;
}
