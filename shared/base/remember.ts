/** Works out a value once for each object, and forgets it with the object. That must not change meanwhile. */
export function oncePer<Key extends object, Value>(work: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, { value: Value }>();
  return (key) => {
    const entry = known.get(key) ?? { value: work(key) };
    known.set(key, entry);
    return entry.value;
  };
}

/** The last few answers, each for a short while after its last use, so that an idle thread holds none. */
export class RecentAnswers<Value> {
  readonly #answers = new Map<string, { answer: Promise<Value>; timer: NodeJS.Timeout }>();

  constructor(
    private readonly most: number,
    private readonly keptMs: number,
  ) {}

  /** A failure is not kept. */
  get(key: string, ask: () => Promise<Value>): Promise<Value> {
    const answer = this.#answers.get(key)?.answer ?? ask();
    this.#forget(key);
    this.#answers.set(key, { answer, timer: setTimeout(() => this.#forget(key), this.keptMs).unref() });
    for (const oldest of [...this.#answers.keys()].slice(0, -this.most)) this.#forget(oldest);
    answer.catch(() => this.#forget(key));
    return answer;
  }

  #forget(key: string): void {
    clearTimeout(this.#answers.get(key)?.timer);
    this.#answers.delete(key);
  }
}
