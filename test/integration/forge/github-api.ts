import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { packageFile } from "#shared/base/paths.js";

const require = createRequire(packageFile("test/github-api/package.json"));
const Ajv = require("ajv");
const description = JSON.parse(
  readFileSync(require.resolve("@octokit/openapi/generated/api.github.com.json"), "utf8"),
  (_key, value) =>
    // Ajv takes `nullable` only beside `type`, and does not let it widen an enum.
    value?.nullable === true ? { anyOf: [{ type: "null" }, { ...value, nullable: undefined }] } : value,
);
const resolved = (node) =>
  node?.$ref
    ? resolved(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((at, key) => at[key], description),
      )
    : node;

const [exact, coercing] = [false, true].map((coerceTypes) =>
  new Ajv({ strict: false, validateFormats: false, validateSchema: false, coerceTypes }).addSchema(
    { components: { schemas: description.components.schemas } },
    "github",
  ),
);
const compiled = new Map();

function check(ajv, schema, value, what) {
  const text = JSON.stringify(schema).replaceAll('"#/components', '"github#/components');
  const key = `${ajv === exact} ${text}`;
  if (!compiled.has(key)) compiled.set(key, ajv.compile(JSON.parse(text)));
  const validate = compiled.get(key);
  if (!validate(value)) throw new Error(`${what}: ${ajv.errorsText(validate.errors)}`);
}

/** `given`, with whatever else the schema requires. A field that the schema lacks is an error. */
function completed(node, given = undefined) {
  const schema = resolved(node);
  const choices = schema.anyOf ?? schema.oneOf;
  if (given === null || (given !== undefined && typeof given !== "object")) return given;
  // A rule of a ruleset is one of many shapes, which its own fields say.
  if (schema.oneOf?.[0].allOf) return given;
  if (schema.allOf) return completed(schema.allOf[0], given);
  if (choices) return completed(given === undefined ? choices[0] : choices.at(-1), given);
  if (schema.type === "array") return (given ?? []).map((item) => completed(schema.items, item));
  if (schema.enum) return schema.enum[0];
  if (schema.type !== "object")
    return { null: null, string: "", boolean: false }[schema.type] ?? (schema.type === "null" ? null : 0);
  const field = (name) => {
    // Its description of a label requires a field that it does not describe.
    if (!schema.properties?.[name] && given?.[name] === undefined) return [name, null];
    if (!schema.properties?.[name]) throw new Error(`GitHub's description has no field ${name}`);
    return [name, completed(schema.properties[name], given?.[name])];
  };
  return Object.fromEntries([...(schema.required ?? []), ...Object.keys(given ?? {})].map(field));
}

/** Finds a request's operation in GitHub's published description, and throws unless the request fits it. */
export function operationOf(method, url, body) {
  const fits = (path) => new RegExp(`^${path.replace(/\{[^}]+\}/g, "[^/]+")}$`).test(url.pathname);
  const path = Object.keys(description.paths).find(
    (each) => fits(each) && description.paths[each][method.toLowerCase()],
  );
  if (!path) throw new Error(`GitHub has no ${method} ${url.pathname}`);
  const { operationId: id, parameters = [], requestBody, responses } = description.paths[path][method.toLowerCase()];
  for (const [name, value] of url.searchParams) {
    const parameter = parameters.map(resolved).find((each) => each.in === "query" && each.name === name);
    if (!parameter) throw new Error(`${id} has no parameter ${name}`);
    check(coercing, parameter.schema, value, `${id}, ${name}`);
  }
  const wanted = requestBody?.content["application/json"].schema;
  if (wanted) check(exact, wanted.properties ? { ...wanted, additionalProperties: false } : wanted, body, id);

  /** A whole reply with these fields, checked against the description. */
  function reply(status, given) {
    if (!responses[status]) throw new Error(`${id} never answers ${status}`);
    const schema = resolved(responses[status]).content?.["application/json"].schema;
    if (!schema) return undefined;
    const value = completed(schema, given);
    check(exact, schema, value, `The reply to ${id}`);
    return value;
  }
  return { id, reply };
}
