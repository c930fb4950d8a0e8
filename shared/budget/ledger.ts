import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import { EMPTY_LEDGER, type Ledger, ledgerSchema } from "#shared/domain/ledger.js";

const KEY = "ledger";

function ledgerStore(bus: Bus) {
  return new RecordStore(bus, { name: "ledger", schema: ledgerSchema });
}

export async function readLedger(bus: Bus): Promise<Ledger> {
  return (await ledgerStore(bus).get(KEY)) ?? EMPTY_LEDGER;
}

/** One record for all services, so that a reservation sees every other. */
export function changeLedger(bus: Bus, change: (ledger: Ledger) => Ledger): Promise<Ledger> {
  return ledgerStore(bus).update(KEY, (ledger) => change(ledger ?? EMPTY_LEDGER));
}
