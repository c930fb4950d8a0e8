import { readFileSync } from "node:fs";
import { unescape as percentDecoded } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type ConnectionOptions,
  connect,
  credsAuthenticator,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
} from "nats";
import { expandHome } from "#shared/base/paths.js";
import { patient, requireValidTimeoutFactor } from "#shared/base/patience.js";
import { messageOf, Problem } from "#shared/base/problem.js";
import { explain, isOutage, isRefusedLogin, isStoreBroken } from "./errors.js";

export interface NatsSettings {
  servers: string[];
  token?: string | undefined;
  user?: string | undefined;
  password?: string | undefined;
  credsFile?: string | undefined;
  caFile?: string | undefined;
}

export interface BusOptions extends NatsSettings {
  /** Shown by the server's monitoring. */
  name: string;
  replicas: number;
  /** A service waits for NATS, at start and through any outage. A command gives up and says why. */
  wait: boolean;
  /** Ends the wait for the first connection. */
  signal?: AbortSignal | undefined;
  /** Told of each change, and of why a first connection has not been made yet. */
  onStatus?: ((connected: boolean, detail: string) => void) | undefined;
  /** Told again and again while the server takes connections and does no work. */
  onStuck?: ((cause: string) => void) | undefined;
}

const COMMAND_PATIENCE_MS = patient(10_000);
export const REQUEST_MS = patient(5000);
const RETRY_PAUSE_MS = 250;
const NEXT_READER_MS = patient(400);

/** Reads the variables of the nats CLI. Undefined when `NATS_URL` is not set. */
export function natsSettingsFrom(env: NodeJS.ProcessEnv): NatsSettings | undefined {
  if (!env.NATS_URL?.trim()) return undefined;
  const settings: NatsSettings = {
    servers: [],
    token: env.NATS_TOKEN || undefined,
    user: env.NATS_USER || undefined,
    password: env.NATS_PASSWORD || undefined,
    credsFile: env.NATS_CREDS ? expandHome(env.NATS_CREDS) : undefined,
    caFile: env.NATS_CA ? expandHome(env.NATS_CA) : undefined,
  };
  for (const address of env.NATS_URL.match(/[^\s,]+/g) ?? []) {
    const url = URL.parse(address.includes("://") ? address : `nats://${address}`);
    if (!url) throw new Problem("NATS_URL is not an address.", "Write it as nats://host:4222.");
    if (url.username) settings.user = percentDecoded(url.username);
    if (url.password) settings.password = percentDecoded(url.password);
    settings.servers.push(`${url.protocol}//${url.host}`);
  }
  // The nats CLI takes a user without a password for a token.
  if (settings.user && !settings.password) return { ...settings, token: settings.user, user: undefined };
  return settings;
}

export function requireNatsSettings(env: NodeJS.ProcessEnv): NatsSettings {
  const settings = natsSettingsFrom(env);
  if (settings) return settings;
  throw new Problem("NATS_URL is not set.", "Set it, or start services with `nightkeep up` or `nightkeep service`.");
}

/** One thread's connection. Only this folder touches `nats`, `js` and `manager`. */
export class Bus {
  readonly js: JetStreamClient;
  #connected = true;
  #connectedAtMs = 0;
  #stuckOperations = 0;
  #toldStuckAtMs = Number.NEGATIVE_INFINITY;
  readonly #opened = new Map<string, Promise<unknown>>();
  readonly #onReconnect = new Set<() => void>();

  constructor(
    readonly nats: NatsConnection,
    readonly manager: JetStreamManager,
    readonly options: BusOptions,
  ) {
    this.js = nats.jetstream({ timeout: REQUEST_MS });
    void this.#followStatus();
  }

  get connected(): boolean {
    return this.#connected && !this.nats.isClosed();
  }

  /** False also while an operation has long waited for a server that is connected. */
  get isWorking(): boolean {
    return this.connected && this.#stuckOperations === 0;
  }

  get isClustered(): boolean {
    return Boolean(this.nats.info?.cluster);
  }

  /**
   * How long a watch or a pull may hear nothing before it asks again. A single server cannot lose one without breaking
   * the connection too, so there they wake seldom. A cluster may lose one with any of its nodes.
   */
  get silenceMs(): number {
    return this.isClustered ? 5000 : 50_000;
  }

  get serverVersion(): string {
    return this.nats.info?.version ?? "unknown";
  }

  /** Runs an operation that is safe to repeat until NATS does it. A service waits out a full disk too. */
  async persist<T>(operation: () => Promise<T>): Promise<T> {
    const { wait } = this.options;
    const askedAtMs = performance.now();
    let isStuck = false;
    // Some servers refuse one write for want of room, and then answer no more.
    let refusal: unknown;
    try {
      for (;;) {
        try {
          if (this.connected) return await operation();
        } catch (error) {
          if (isStoreBroken(error)) refusal = explain(error);
          if (!isOutage(error) && !(wait && isStoreBroken(error))) throw explain(error);
        }
        if (this.nats.isClosed()) throw new Error("The connection to NATS is closed");
        // A server that has just come back gets its time anew.
        const failingSinceMs = wait ? Math.max(askedAtMs, this.#connectedAtMs) : askedAtMs;
        if (performance.now() - failingSinceMs > COMMAND_PATIENCE_MS && (!wait || this.connected)) {
          if (!wait)
            throw this.connected ? (refusal ?? noJetStream()) : unreachable(this.options, "it stopped answering");
          if (!isStuck) this.#stuckOperations += 1;
          isStuck = true;
          this.#tellStuck(refusal ?? noJetStream());
        }
        await sleep(RETRY_PAUSE_MS);
      }
    } finally {
      if (isStuck) this.#stuckOperations -= 1;
    }
  }

  /**
   * Starts something that makes a reader. For minutes after a node's death, a cluster may place a reader on it and never
   * answer, so there another try starts beside one that is slow. `drop` gets the readers that come too late.
   */
  async startReader<T>(start: () => Promise<T>, drop: (late: T) => unknown = () => {}): Promise<T> {
    if (!this.isClustered) return start();
    const tries = [start()];
    const first = () => Promise.race(tries.map((each) => each.then((value) => ({ each, value }))));
    let winner: Promise<T> | undefined;
    try {
      for (;;) {
        const answer = await Promise.race([first(), sleep(NEXT_READER_MS, undefined, { ref: false })]);
        winner = answer?.each;
        if (answer) return answer.value;
        tries.push(start());
      }
    } finally {
      for (const each of tries) if (each !== winner) each.then(drop).catch(() => {});
    }
  }

  #tellStuck(cause: unknown): void {
    if (performance.now() - this.#toldStuckAtMs < COMMAND_PATIENCE_MS) return;
    this.#toldStuckAtMs = performance.now();
    this.options.onStuck?.(messageOf(cause));
  }

  /** Creates a stream or a bucket at its first use on this connection. */
  open<T>(name: string, create: () => Promise<T>): Promise<T> {
    const known = this.#opened.get(name);
    if (known) return known as Promise<T>;
    const opening = this.persist(create);
    this.#opened.set(name, opening);
    opening.catch(() => this.#opened.delete(name));
    return opening;
  }

  /** Pulls and watches die silently with a server, so their owners start them again. Returns the undo. */
  onReconnect(listener: () => void): () => void {
    this.#onReconnect.add(listener);
    return () => this.#onReconnect.delete(listener);
  }

  async close(): Promise<void> {
    // Acknowledgements are still in the socket's buffer; an unsent one only means a redelivery.
    if (this.connected) await Promise.race([this.nats.flush().catch(() => {}), sleep(1000, null, { ref: false })]);
    await this.nats.close();
  }

  async #followStatus(): Promise<void> {
    for await (const { type, data } of this.nats.status()) {
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.#connected = type === Events.Reconnect;
      this.#connectedAtMs = performance.now();
      this.options.onStatus?.(this.#connected, String(data));
      if (this.#connected) for (const listener of [...this.#onReconnect]) listener();
    }
  }
}

export async function connectBus(options: BusOptions): Promise<Bus> {
  requireValidTimeoutFactor();
  const connection = connectionOptions(options);
  for (let tries = 0; ; tries++) {
    options.signal?.throwIfAborted();
    try {
      const nats = await connect(connection);
      if (!nats.info?.jetstream) {
        await nats.close();
        throw noJetStream();
      }
      options.onStatus?.(true, nats.getServer());
      return new Bus(nats, await nats.jetstreamManager({ checkAPI: false, timeout: REQUEST_MS }), options);
    } catch (error) {
      if (error instanceof Problem) throw error;
      if (isRefusedLogin(error)) {
        throw new Problem("NATS refused the login.", "Check NATS_TOKEN, NATS_USER and NATS_PASSWORD, or NATS_CREDS.");
      }
      const problem = unreachable(options, messageOf(error));
      if (!options.wait) throw problem;
      if (tries === 0) options.onStatus?.(false, problem.message);
      await sleep(RETRY_PAUSE_MS);
    }
  }
}

function connectionOptions(options: BusOptions): ConnectionOptions {
  const { servers, name, token, user, password, credsFile, caFile } = options;
  const needsTls = caFile !== undefined || servers.some((server) => server.startsWith("tls://"));
  return {
    servers,
    name,
    maxReconnectAttempts: -1,
    reconnectTimeWait: RETRY_PAUSE_MS,
    timeout: patient(20_000),
    pingInterval: patient(30_000),
    noAsyncTraces: true,
    ...(token ? { token } : user ? { user, pass: password } : {}),
    ...(credsFile && { authenticator: credsAuthenticator(readNamedFile("NATS_CREDS", credsFile)) }),
    ...(needsTls && { tls: caFile ? { ca: readNamedFile("NATS_CA", caFile).toString() } : {} }),
  };
}

function readNamedFile(variable: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new Problem(`The file in ${variable} cannot be read (${messageOf(error)}).`, "Correct the path.");
  }
}

/** Some versions turn JetStream off when a write finds no room. */
function noJetStream(): Problem {
  return new Problem(
    "NATS runs, but its JetStream does not answer.",
    "See its log. If its disk is full, free some space and restart it. It needs --jetstream, and most nodes of a cluster.",
  );
}

function unreachable({ servers }: NatsSettings, why: string): Problem {
  return new Problem(`NATS cannot be reached at ${servers.join(", ")} (${why}).`, "Start it, or correct NATS_URL.");
}
