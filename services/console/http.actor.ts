import type { RequestListener } from "node:http";
import { dashboardToken } from "#shared/runtime/dashboard-token.js";
import { serviceActor } from "#shared/runtime/service-actor.js";

serviceActor(async (context) => {
  const { token } = dashboardToken(context.config);
  // The web server's code is loaded at the first request, so a console that nobody visits stays small.
  let listener: Promise<RequestListener> | undefined;
  await context.serve(async (request, response) => {
    listener ??= import("./http/site.js").then(({ siteListener }) => siteListener(context, token));
    (await listener)(request, response);
  });
});
