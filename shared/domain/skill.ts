/** A routine's pace. Weekdays go from 1, Monday, to 7, Sunday. */
export type Every = { intervalMs: number } | { weekday: number };

/** A SKILL.md that may run unattended. Its words are the owner's, so an agent follows them. */
export interface Skill {
  name: string;
  description: string;
  instructions: string;
  /** Signal kinds. */
  on: string[];
  every?: Every | undefined;
  type?: string | undefined;
  priority: number;
  /** Empty: read-only research. */
  scope: string[];
  /** The configured repos that it is for. */
  repos: string[];
  agent?: string | undefined;
}
