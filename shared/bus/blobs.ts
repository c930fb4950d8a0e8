import { arrayBuffer } from "node:stream/consumers";
import type { ObjectResult, ObjectStore } from "nats";
import { patient } from "#shared/base/patience.js";
import { Problem } from "#shared/base/problem.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { Bus } from "./connect.js";
import { Stalled } from "./errors.js";
import { ensureStream, purgeSubject, type StreamSpec, subjectsIn } from "./stream.js";

const MAX_BLOB_BYTES = 128 * 1024 * 1024;
const TRANSFER_TIMEOUT_MS = patient(120_000);

/** The client takes only Latin-1 names. */
const storedName = encodeURI;

async function bytesOf(result: ObjectResult | null): Promise<Uint8Array | undefined> {
  if (!result) return undefined;
  const [error, bytes] = await Promise.all([result.error, arrayBuffer(result.data)]);
  if (error) throw error;
  return new Uint8Array(bytes);
}

/** Bytes too large for a message, such as git bundles, in a JetStream object store. Cheap to construct. */
export class BlobStore {
  readonly #bucket: string;

  constructor(
    private readonly bus: Bus,
    private readonly spec: { name: string; ttlMs?: number },
  ) {
    this.#bucket = `nightkeep_${spec.name}`;
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    if (bytes.length > MAX_BLOB_BYTES) {
      throw new Problem(
        `${Math.ceil(bytes.length / 2 ** 20)} MiB is too much to store: the limit is ${MAX_BLOB_BYTES / 2 ** 20} MiB.`,
        "If this is build output, add it to .gitignore.",
      );
    }
    await this.#transfer((store) => store.putBlob({ name: storedName(name) }, bytes));
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    return this.#transfer(async (store) =>
      bytesOf(await this.bus.startReader(() => store.get(storedName(name)), bytesOf)),
    );
  }

  async delete(name: string): Promise<void> {
    await this.#transfer((store) => store.delete(storedName(name)));
    // The store keeps a marker for each deleted name, for ever, unless that is purged too.
    const encoded = btoa(storedName(name)).replaceAll("+", "-").replaceAll("/", "_");
    await purgeSubject(this.bus, this.#stream, this.#namePrefix + encoded);
  }

  /** Read off the subjects, since a put or a delete would cut the client's own listing short. */
  async names(): Promise<string[]> {
    await this.#open();
    const subjects = await subjectsIn(this.bus, this.#stream.name, `${this.#namePrefix}>`);
    return subjects.map((subject) =>
      decodeURI(Buffer.from(subject.slice(this.#namePrefix.length), "base64url").toString()),
    );
  }

  get #namePrefix(): string {
    return `$O.${this.#bucket}.M.`;
  }

  get #stream(): StreamSpec {
    return {
      name: `OBJ_${this.#bucket}`,
      subjects: [`$O.${this.#bucket}.C.>`, `${this.#namePrefix}>`],
      kind: "objects",
      maxMessages: -1,
      maxAgeMs: this.spec.ttlMs,
    };
  }

  /** A transfer that loses its server never ends by itself, so it is started again. */
  async #transfer<T>(operation: (store: ObjectStore) => Promise<T>): Promise<T> {
    const store = await this.#open();
    return this.bus.persist(async () => {
      const over = new Wakeup();
      const undo = this.bus.onReconnect(over.wake);
      const stalled = over.wait(TRANSFER_TIMEOUT_MS).then(() => Promise.reject(new Stalled()));
      try {
        return await Promise.race([operation(store), stalled]);
      } finally {
        undo();
        over.wake();
      }
    });
  }

  /** The client would create the stream itself, but with a `replicas` field that servers from 2.12 on refuse. */
  async #open(): Promise<ObjectStore> {
    await ensureStream(this.bus, this.#stream);
    return this.bus.open(`blobs ${this.#bucket}`, () => this.bus.js.views.os(this.#bucket));
  }
}
