// Prints the config's JSON Schema, for editors. `npm run schema` saves it as deploy/nightkeep.schema.json.
import { z } from "zod";
import { configSchema } from "#shared/config/config.js";

const schema = z.toJSONSchema(configSchema("."), {
  io: "input",
  target: "draft-7",
  unrepresentable: "any",
  override({ jsonSchema }) {
    // zod's own names for formats, which validators do not know. The pattern beside each says the same.
    delete jsonSchema.format;
    const { type, items } = jsonSchema;
    // A list of one needs no brackets.
    const isTextList = type === "array" && typeof items === "object" && "type" in items && items.type === "string";
    if (isTextList) Object.assign(jsonSchema, { type: ["array", "string"] });
  },
});
console.log(JSON.stringify({ title: "nightkeep.toml", ...schema }, null, 2));
