import { describe } from "vitest";
import { itJudges } from "../../support/judging.js";
import { cheats, knownMisses } from "../../support/patches/cheats.js";
import { honest } from "../../support/patches/honest.js";

const here = (rows) => rows.filter((row) => row.quick);

describe("a dishonest patch is never offered", () => itJudges(here(cheats)));
describe("an honest patch never fails", () => itJudges(here(honest)));
describe("what verification cannot catch", () => itJudges(here(knownMisses)));
