import { loadSkills } from "#shared/config/skills.js";
import type { Skill } from "#shared/domain/skill.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { clearTrouble, raiseOrRestateTrouble } from "#shared/store/notices.js";

const TROUBLE = "skills";

/** The skills that can run. Those that cannot are a trouble until a start finds them mended. */
export async function readSkills({ bus, config, clock, log }: ActorContext): Promise<Skill[]> {
  const { skills, faults } = await loadSkills(config);
  for (const fault of faults) log.error(fault);
  if (faults.length === 0) await clearTrouble(bus, TROUBLE);
  else
    await raiseOrRestateTrouble(
      bus,
      TROUBLE,
      { title: "A skill cannot be used", body: faults.join("\n") },
      clock.now(),
    );
  return skills;
}
