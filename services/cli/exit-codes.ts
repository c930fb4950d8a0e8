/** A command that does not succeed sets `process.exitCode` to one of these, or throws a `Problem` for `badInput`. */
export const EXIT = { ok: 0, failed: 1, badInput: 2, personNeeded: 3 } as const;
