import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { serviceActor } from "../../shared/service/service-actor.js";

serviceActor(async (context) => {
  await context.serve(getRequestListener(new Hono().fetch));
});
