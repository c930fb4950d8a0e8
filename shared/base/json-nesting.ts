/** Goes by the text, because parsing megabytes of brackets first would take gigabytes. */
export function nestsDeeperThan(json: string, levels: number): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length && depth <= levels; at++) {
    const char = json[at];
    if (char === '"') inString = !inString;
    else if (inString) at += Number(char === "\\");
    else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
  }
  return depth > levels;
}

/** The same for a parsed value, whose own level is not counted. */
export function nestsBeyond(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null || value instanceof Date) return false;
  return levels < 0 || Object.values(value).some((inner) => nestsBeyond(inner, levels - 1));
}
