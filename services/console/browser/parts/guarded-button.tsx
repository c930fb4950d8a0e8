import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

/** Longer than a double tap, and than it takes to stop a thumb that is on its way. */
const GUARD_MS = 700;

interface GuardedButtonProps {
  tone?: "primary" | "danger" | undefined;
  isBusy?: boolean | undefined;
  onPress(): void;
  children: ComponentChildren;
}

/**
 * A button that acts. It takes no tap just after it, or its tab, has appeared, since that tap was meant for whatever
 * stood there before. Such a tap starts the wait again, so drumming on the screen never gets through.
 */
export function GuardedButton({ tone, isBusy, onPress, children }: GuardedButtonProps) {
  const [round, setRound] = useState(0);
  const [readyRound, setReadyRound] = useState<number>();
  const waitAgain = () => setRound((last) => last + 1);
  useEffect(() => {
    const timer = setTimeout(() => setReadyRound(round), GUARD_MS);
    document.addEventListener("visibilitychange", waitAgain);
    return () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", waitAgain);
    };
  }, [round]);
  const isReady = readyRound === round && !isBusy;
  function onClick(): void {
    waitAgain();
    if (isReady) onPress();
  }
  // A button that is `disabled` would not hear the early tap.
  return (
    <button type="button" class={`button ${tone ?? ""}`} aria-disabled={!isReady} onClick={onClick}>
      {children}
    </button>
  );
}
