import { asLeader } from "#shared/bus/lease.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { reconcile } from "./reconcile.js";

serviceActor(async (context) => {
  const { bus, instance, signal } = context;
  context.spawn(() =>
    asLeader(bus, { name: "reconciler", holder: instance, signal }, (leading) =>
      reconcile({ ...context, signal: leading }),
    ),
  );
});
