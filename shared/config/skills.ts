import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { isProblem, messageOf, orProblem, Problem } from "#shared/base/problem.js";
import type { Skill } from "#shared/domain/skill.js";
import type { Config } from "./config.js";
import { readDocument } from "./document.js";
import { named } from "./lookup.js";

const MAX_SKILLS_IN_A_FOLDER = 1000;

interface LoadedSkills {
  /** Only the autonomous ones. */
  skills: Skill[];
  /** The files of the others. */
  notAutonomous: string[];
  /** One for each folder or file that cannot be used, with the remedy. It takes no other skill with it. */
  faults: string[];
}

export async function loadSkills(config: Config, folders = config.skills): Promise<LoadedSkills> {
  const loaded: LoadedSkills = { skills: [], notAutonomous: [], faults: [] };
  if (folders.length === 0) return loaded;
  const { parseSkill } = await import("./skill-file.js");

  function add(path: string): void {
    const skill = parseSkill(readDocument(path), path, config);
    if (!skill) loaded.notAutonomous.push(path);
    else if (!named(loaded.skills, skill.name)) loaded.skills.push(skill);
    else throw new Problem(`${path}: another skill is called "${skill.name}".`, "Rename one of them.");
  }
  function noteFault(work: () => void): void {
    const result = orProblem(work);
    if (isProblem(result)) loaded.faults.push(result.message);
  }
  for (const folder of new Set(folders)) {
    noteFault(() => {
      for (const path of skillFilesIn(folder)) noteFault(() => add(path));
    });
  }
  return loaded;
}

/** The folder may also be one skill's own. */
function skillFilesIn(folder: string): string[] {
  if (!isFolder(folder)) throw new Problem(`${folder} is not a folder.`, "Create it, or take it out of `skills`.");
  const inner = pathsIn(folder).filter(isFolder);
  if (inner.length > MAX_SKILLS_IN_A_FOLDER) {
    throw new Problem(`${folder} holds over ${MAX_SKILLS_IN_A_FOLDER} folders.`, "Name one that holds only skills.");
  }
  return [folder, ...inner].flatMap((each) => pathsIn(each).find((path) => /\/skill\.md$/i.test(path)) ?? []);
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

function pathsIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .sort()
      .map((name) => join(folder, name));
  } catch (error) {
    throw new Problem(`Cannot read ${folder} (${messageOf(error)}).`, "Check that this user may read it.");
  }
}
