/** Most calls to a remote are over by then, and giving a slot up for them would only shuffle the queue. */
const SLOW_MS = 200;

interface Hooks {
  onSlow(): Promise<void>;
  /** The result is held back until this resolves. */
  onBack(): Promise<void>;
}

/** Runs a call over the network. The hooks run, in turn, only if it is slow. */
export async function ifSlow<T>(call: () => Promise<T>, { onSlow, onBack }: Hooks): Promise<T> {
  let leaving: Promise<void> | undefined;
  const timer = setTimeout(() => {
    leaving = onSlow();
  }, SLOW_MS);
  try {
    return await call();
  } finally {
    clearTimeout(timer);
    await leaving?.then(onBack);
  }
}
