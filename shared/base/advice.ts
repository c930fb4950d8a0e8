const UNDER_COMPOSE = {
  init: "docker compose run --rm init URL",
  doctor: "docker compose run --rm tools nightkeep doctor",
  // A container keeps the config and the keys that it was made with.
  up: "docker compose up -d --force-recreate",
};

/** What the user must type, in backticks. The Compose file sets the variable. */
export function commandTo(what: keyof typeof UNDER_COMPOSE): string {
  return `\`${process.env.NIGHTKEEP_COMPOSE ? UNDER_COMPOSE[what] : `nightkeep ${what}`}\``;
}
