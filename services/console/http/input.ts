// What a request may carry. Anything else is answered with 400 and its cause.
import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { ifProblem } from "#shared/base/problem.js";

/** For `catch`: a Problem is answered with 409 unless this gives it another status. */
export function refusedWith(status: 400 | 404) {
  return ifProblem(({ message }): never => {
    throw new HTTPException(status, { message });
  });
}

/** JSON can carry what no command line can. git refuses a NUL, and providers refuse half a character. */
export function typedText(error = "must be text") {
  return z
    .string(error)
    .refine((text) => !text.includes("\0"), "holds a NUL character")
    .overwrite((text) => text.replace(/\p{Surrogate}/gu, "\uFFFD"));
}

export function wholeNumber(min: number, max: number) {
  const error = `must be a whole number from ${min} to ${max}`;
  return z
    .string()
    .regex(/^\d{1,16}$/, error)
    .transform(Number)
    .refine((count) => count >= min && count <= max, error);
}

export function checked<T>(schema: z.ZodType<T>, input: unknown, where: string): T {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => `${path.join(".") || where}: ${message}`);
  throw new HTTPException(400, { message: `${faults.join("; ").slice(0, 500)}.` });
}

export function queryOf<Shape extends z.ZodRawShape>(c: Context, shape: Shape) {
  return checked(z.object(shape), c.req.query(), "The query");
}

export function idOf(c: Context): string {
  const id = z.string().regex(/^[\w-]{1,80}$/, "must be at most 80 letters, digits and dashes");
  return checked(id, c.req.param("id"), "The id");
}

/** No body is the same as `{}`. */
export async function bodyOf<Shape extends z.ZodRawShape>(c: Context, shape: Shape) {
  const text = await c.req.text();
  let json: unknown;
  try {
    json = JSON.parse(text.trim() || "{}");
  } catch {
    throw new HTTPException(400, { message: "The body is not JSON." });
  }
  return checked(z.strictObject(shape), json, "The body");
}

export const LIMIT = { limit: wholeNumber(1, 10_000).default(200) };
