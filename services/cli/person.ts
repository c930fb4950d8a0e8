import { hostname, userInfo } from "node:os";

/** Who is typing, for the audit log. A container's user may have no name. */
export function personHere(): string {
  try {
    return `${userInfo().username} on ${hostname()}`;
  } catch {
    return `a person on ${hostname()}`;
  }
}
