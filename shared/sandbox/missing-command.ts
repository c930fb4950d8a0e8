const NOT_FOUND = /^.*: (command )?(not found|No such file or directory|Permission denied)$/m;

/** How launchers say, with an ordinary failing status, that there is nothing to launch. */
const NOTHING_TO_LAUNCH = [
  /^make(\[\d+\])?: \*\*\* .*Error 127$/m,
  /^make: \*\*\* (No rule to make target '[^']*'|No targets specified.*)\. {2}Stop\.$/m,
  /^npm (error|ERR!) (Missing script: .*|code (ENOTFOUND|EAI_AGAIN|ENOTCACHED|ENOENT))$/m,
  /^.*(ERR_PNPM_NO_SCRIPT|ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL.*not found|error Command ".*" not found).*$/m,
  /^\S*python[\d.]*: No module named \S+$/m,
  /^(pyenv: \S+: command not found|sh: \d+: cannot open .*)$/m,
  /^error: (no such (sub)?command: .*|'cargo-\w+' is not installed.*|rustup could not choose.*)$/m,
];

/** The line of output which shows that a command failed because it could not start, if there is one. */
export function missingCommand(exitCode: number | null, output: string): string | undefined {
  const patterns = exitCode === 127 || exitCode === 126 ? [NOT_FOUND, ...NOTHING_TO_LAUNCH] : NOTHING_TO_LAUNCH;
  const line = patterns.map((pattern) => pattern.exec(output)?.[0]).find(Boolean);
  return line && (NOT_FOUND.exec(output)?.[0] ?? line);
}
