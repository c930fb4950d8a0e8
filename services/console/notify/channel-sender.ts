import { messageOf } from "#shared/base/problem.js";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { decode } from "#shared/bus/codec.js";
import { bury } from "#shared/bus/dead-letters.js";
import { withLease } from "#shared/bus/lease.js";
import { readStream, type StoredMessage, streamState } from "#shared/bus/stream.js";
import type { ChannelConfig } from "#shared/config/config.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { clearTrouble, raiseTrouble } from "#shared/store/notices.js";
import { type ChannelProgress, channelStore, OUTBOX, quietUntilMs } from "#shared/store/outbox.js";
import { FORMATS, fingerprintOf, linkTo, type Posted, post } from "./channels.js";
import { type Notification, notificationSchema } from "./notification.js";

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 15 * 60_000;
/** After so many tries a failing channel is a trouble, and a message that is refused for itself a dead letter. */
const PATIENT_TRIES = 5;
/** Finds what another copy queued just before it died. */
const IDLE_POLL_MS = 30_000;
const BUSY_POLL_MS = 1000;
const READ_AT_ONCE = 50;

/** Sends the outbox to one channel, in order and at least once. Of all copies, the one with the lease sends. */
export class ChannelSender {
  readonly wakeup = new Wakeup();
  readonly #troubleKey: string;

  constructor(
    private readonly context: ActorContext,
    private readonly channel: ChannelConfig,
  ) {
    this.#troubleKey = troubleKeyOf(channel.name);
  }

  /** A new channel is owed nothing from before it was configured. */
  async enrol(): Promise<ChannelProgress> {
    const { bus } = this.context;
    const { lastSequence } = await streamState(bus, OUTBOX);
    return channelStore(bus).update(
      this.channel.name,
      (progress): ChannelProgress => progress ?? { v: 1, sent_up_to: lastSequence, failure: null },
    );
  }

  /** A full disk or a record of a newer format must not stop the other channels. */
  run(): Promise<void> {
    const log = this.context.log.child({ channel: this.channel.name });
    return repeat({ ...this.context, log, wakeup: this.wakeup, afterProblemMs: IDLE_POLL_MS }, () => this.#sendIfDue());
  }

  async #sendIfDue(): Promise<NextRun> {
    const { bus, clock, instance, signal } = this.context;
    const progress = (await channelStore(bus).get(this.channel.name)) ?? (await this.enrol());
    const { lastSequence } = await streamState(bus, OUTBOX);
    const dueMs = progress.sent_up_to < lastSequence ? this.#dueMs(progress) : null;
    if (dueMs === null || dueMs > clock.now()) return { atMs: dueMs, afterMs: IDLE_POLL_MS };
    const lease = { name: `channel/${this.channel.name}`, holder: instance, signal };
    const hasRun = await withLease(bus, lease, (held) => this.#sendSome(held));
    return { afterMs: hasRun ? 0 : BUSY_POLL_MS };
  }

  #dueMs({ failure }: ChannelProgress): number {
    const { config, clock } = this.context;
    const retryAtMs = failure?.fingerprint === fingerprintOf(this.channel) ? failure.retry_at_ms : 0;
    return Math.max(retryAtMs, quietUntilMs(config, clock.now()) ?? 0);
  }

  async #sendSome(signal: AbortSignal): Promise<void> {
    const { bus, clock, log } = this.context;
    const store = channelStore(bus);
    let { value: progress, revision } = await store.read(this.channel.name);
    if (!progress) return;
    const fromSequence = progress.sent_up_to + 1;
    const { lastSequence } = await streamState(bus, OUTBOX);
    const messages = await readStream(bus, OUTBOX, { fromSequence, limit: READ_AT_ONCE });
    const lost = (messages[0]?.sequence ?? lastSequence + 1) - fromSequence;
    if (lost > 0) {
      this.#count("dropped", lost);
      log.warn({ channel: this.channel.name, lost }, "The outbox reached its limit, and dropped unsent notifications");
      await store.write(this.channel.name, { ...progress, sent_up_to: progress.sent_up_to + lost }, revision);
      return;
    }
    for (const message of messages) {
      if (signal.aborted || this.#dueMs(progress) > clock.now()) return;
      progress = await this.#send(message, progress, signal);
      const written = await store.write(this.channel.name, progress, revision);
      if (written === undefined || progress.sent_up_to !== message.sequence) return;
      revision = written;
    }
  }

  async #send(message: StoredMessage, progress: ChannelProgress, signal: AbortSignal): Promise<ChannelProgress> {
    const { bus, config } = this.context;
    const notification = await this.#read(message);
    const passed = { ...progress, sent_up_to: message.sequence };
    if (!notification || !this.#isMine(notification)) return passed;
    const payload = FORMATS[this.channel.kind](notification, linkTo(config, notification));
    const posted = await post(this.channel, payload, signal);
    if (!posted.ok) return signal.aborted ? progress : this.#afterFailure(message, progress, posted);
    this.#count("sent");
    if (progress.failure) await clearTrouble(bus, this.#troubleKey);
    return { ...passed, failure: null };
  }

  async #read(message: StoredMessage): Promise<Notification | undefined> {
    try {
      return decode(notificationSchema, message.data, `Notification ${message.sequence}`);
    } catch (error) {
      await bury(this.context.bus, "outbox", message, messageOf(error));
      return undefined;
    }
  }

  /** A channel that works again need not be told that it was failing. */
  #isMine({ id, channel }: Notification): boolean {
    if (id.startsWith(`trouble:${encodeURIComponent(this.#troubleKey)}:`)) return false;
    return channel === null || channel.toLowerCase() === this.channel.name.toLowerCase();
  }

  async #afterFailure(message: StoredMessage, progress: ChannelProgress, posted: Extract<Posted, { ok: false }>) {
    const { bus, clock, log } = this.context;
    const { name } = this.channel;
    const { reason } = posted;
    const tries = (progress.failure?.tries ?? 0) + 1;
    log.warn({ channel: name, tries }, `A notification was not sent. ${reason}`);
    if (tries >= PATIENT_TRIES && posted.isAboutMessage) {
      this.#count("refused");
      await bury(bus, `channel-${encodeURIComponent(name)}`, message, `Channel ${name} refused it. ${reason}`);
      await clearTrouble(bus, this.#troubleKey);
      return { ...progress, sent_up_to: message.sequence, failure: null };
    }
    this.#count("failed");
    if (tries >= PATIENT_TRIES) {
      const body = `${reason} Its notifications are kept, and sent when it works again.`;
      await raiseTrouble(bus, this.#troubleKey, { title: `Channel ${name} is failing`, body }, clock.now());
    }
    const waitMs = Math.max(Math.min(FIRST_RETRY_MS * 2 ** (tries - 1), LONGEST_RETRY_MS), posted.retryAfterMs ?? 0);
    const failure = { tries, reason, retry_at_ms: clock.now() + waitMs, fingerprint: fingerprintOf(this.channel) };
    return { ...progress, failure };
  }

  #count(outcome: "sent" | "failed" | "refused" | "dropped", count = 1): void {
    this.context.metrics.add("nightkeep_notifications_total", { channel: this.channel.name, outcome }, count);
  }
}

function troubleKeyOf(channel: string): string {
  return `channel ${channel}`;
}

/** Otherwise `status` would go on showing a failing channel after its removal from the config. */
export async function forgetRemovedChannels({ bus, config }: ActorContext): Promise<void> {
  for (const [name, { failure }] of await channelStore(bus).all()) {
    if (failure && !config.channels.some((channel) => channel.name === name))
      await clearTrouble(bus, troubleKeyOf(name));
  }
}
