import { z } from "zod";
import { roundUsd, type Usage, usageSchema } from "./budget.js";

const amountSchema = z.object({ tokens: z.number(), usd: z.number() });
export type Amount = z.infer<typeof amountSchema>;
const NOTHING: Amount = { tokens: 0, usd: 0 };

/** The day's limit on all metered use. Each subscription has an account of its own: see `quotaAccount`. */
export const DAILY_ACCOUNT = "daily";
export const quotaAccount = (provider: string) => `quota:${provider}`;

const MAX_HISTORY_ROWS = 1000;

const holdSchema = z.object({
  account: z.string(),
  /** Reserved, and not yet spent. */
  left: amountSchema,
  /** The worst that the open requests can cost. It is spent if the reservation ends before they do. */
  in_flight: amountSchema,
});

export const ledgerSchema = z.object({
  v: z.literal(1),
  accounts: z.record(z.string(), z.object({ spent: amountSchema, resets_at_ms: z.number() })),
  /** `lease` names the lease of whoever is spending; when that is gone, so is the reservation. */
  reservations: z.record(z.string(), z.object({ lease: z.string(), holds: z.array(holdSchema) })),
  /** What providers reported, by local day, oldest first. */
  history: z.array(usageSchema.omit({ tool_calls: true }).extend({ day: z.string(), provider: z.string() })),
});
export type Ledger = z.infer<typeof ledgerSchema>;
export const EMPTY_LEDGER: Ledger = { v: 1, accounts: {}, reservations: {}, history: [] };

/** `resetsAtMs` is when a period that began now would end. */
export interface Account {
  name: string;
  limit: { tokens: number; usd?: number | undefined };
  resetsAtMs: number;
}

export interface Claim {
  account: Account;
  amount: Amount;
}

function add(a: Amount, b: Amount, sign = 1): Amount {
  return { tokens: Math.max(0, a.tokens + sign * b.tokens), usd: Math.max(0, roundUsd(a.usd + sign * b.usd)) };
}

export function sumOf(amounts: Amount[]): Amount {
  return amounts.reduce((sum, amount) => add(sum, amount), NOTHING);
}

export function spentFrom(ledger: Ledger, account: string, nowMs: number): Amount {
  const period = ledger.accounts[account];
  return period && nowMs < period.resets_at_ms ? period.spent : NOTHING;
}

export function reservedFrom(ledger: Ledger, account: string): Amount {
  const holds = Object.values(ledger.reservations).flatMap((reservation) => reservation.holds);
  return sumOf(holds.filter((hold) => hold.account === account).map(({ left }) => left));
}

export function isWithin({ limit }: Account, amount: Amount): boolean {
  return amount.tokens <= limit.tokens && amount.usd <= (limit.usd ?? Number.POSITIVE_INFINITY);
}

/** The first claim that its account cannot cover beside what is spent and reserved. */
export function shortfall(ledger: Ledger, claims: Claim[], nowMs: number): Claim | undefined {
  return claims.find(({ account, amount }) => {
    const taken = add(spentFrom(ledger, account.name, nowMs), reservedFrom(ledger, account.name));
    return !isWithin(account, add(taken, amount));
  });
}

/** Reserves all the claims or none. Gives the same ledger back if they do not fit, or are reserved already. */
export function reserve(ledger: Ledger, id: string, lease: string, claims: Claim[], nowMs: number): Ledger {
  if (ledger.reservations[id] || shortfall(ledger, claims, nowMs)) return ledger;
  const holds = claims.map(({ account, amount }) => ({ account: account.name, left: amount, in_flight: NOTHING }));
  return { ...ledger, reservations: { ...ledger.reservations, [id]: { lease, holds } } };
}

export interface Charge {
  account: Account;
  spent: Amount;
  inFlight: Amount;
}

/** Moves `spent` from the reservation to its account. A reservation that has ended was charged in full already. */
export function charge(ledger: Ledger, id: string, { account, spent, inFlight }: Charge, nowMs: number): Ledger {
  const reservation = ledger.reservations[id];
  if (!reservation) return ledger;
  const holds = reservation.holds.map((hold) =>
    hold.account === account.name ? { ...hold, left: add(hold.left, spent, -1), in_flight: inFlight } : hold,
  );
  const reservations = { ...ledger.reservations, [id]: { ...reservation, holds } };
  return spend({ ...ledger, reservations }, account, spent, nowMs);
}

/** Gives back what was not used, and spends what was in flight. */
export function settle(ledger: Ledger, id: string, accounts: Account[], nowMs: number): Ledger {
  const { [id]: reservation, ...reservations } = ledger.reservations;
  if (!reservation) return ledger;
  return reservation.holds.reduce(
    (next, hold) => {
      const account = accounts.find(({ name }) => name === hold.account);
      return account ? spend(next, account, hold.in_flight, nowMs) : next;
    },
    { ...ledger, reservations },
  );
}

function spend(ledger: Ledger, { name, resetsAtMs }: Account, amount: Amount, nowMs: number): Ledger {
  if (amount.tokens === 0 && amount.usd === 0) return ledger;
  const current = ledger.accounts[name];
  const resets_at_ms = current && nowMs < current.resets_at_ms ? current.resets_at_ms : resetsAtMs;
  const spent = add(spentFrom(ledger, name, nowMs), amount);
  return { ...ledger, accounts: { ...ledger.accounts, [name]: { spent, resets_at_ms } } };
}

export function withHistory(ledger: Ledger, day: string, provider: string, used: Usage): Ledger {
  if (used.input_tokens + used.output_tokens === 0) return ledger;
  const earlier = ledger.history.find((row) => row.day === day && row.provider === provider);
  const row = {
    day,
    provider,
    input_tokens: (earlier?.input_tokens ?? 0) + used.input_tokens,
    output_tokens: (earlier?.output_tokens ?? 0) + used.output_tokens,
    usd: roundUsd((earlier?.usd ?? 0) + used.usd),
  };
  return { ...ledger, history: [...ledger.history.filter((each) => each !== earlier), row].slice(-MAX_HISTORY_ROWS) };
}

export function totalSpend(rows: Ledger["history"]): Omit<Usage, "tool_calls"> {
  const sum = (key: "input_tokens" | "output_tokens" | "usd") => rows.reduce((total, row) => total + row[key], 0);
  return { input_tokens: sum("input_tokens"), output_tokens: sum("output_tokens"), usd: roundUsd(sum("usd")) };
}
