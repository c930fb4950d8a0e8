// An interface is a set of sentences, such as "`tasks` prints [].state: string". A later build must have them all.

/** Fields whose values a program branches on. Other text is free, or differs from run to run. */
const CHOICES = new Set(
  `v action billing channel dry_run exit_code issue_type kind label mode outcome paused service source state status
   stop_reason tier type waiting_for`.split(/\s+/),
);

const typeOf = (value) => (Array.isArray(value) ? "array" : value === null ? "null" : typeof value);

/** Each field of a JSON value, its type, and its value where that is one of a few. */
export function shapeOf(value, path = "", key = "") {
  const type = typeOf(value);
  const own = path ? [path] : [];
  // Null says only that the field is there.
  if (type === "null") return own;
  own.push(`${path || "a value"}: ${type}`);
  if (type === "array") return [...own, ...value.flatMap((item) => shapeOf(item, `${path}[]`, key))];
  if (type !== "object") return CHOICES.has(key) ? [...own, `${path} = ${JSON.stringify(value)}`] : own;
  return [...own, ...Object.entries(value).flatMap(([name, item]) => shapeOf(item, `${path}.${name}`, name))];
}

/** The sentences of `promised` that `kept` lacks. */
export function broken(promised, kept) {
  const has = new Set(kept);
  return [...new Set(promised)].filter((each) => !has.has(each)).sort();
}

/** Where `now` no longer holds what `before` did. An object may have gained fields; a list must keep its length. */
export function losses(before, now, path = "") {
  const type = typeOf(before);
  const loss = (was, is) => [`${path} was ${was}, and is ${is}`];
  if (type !== typeOf(now) || (type !== "array" && type !== "object"))
    return before === now ? [] : loss(JSON.stringify(before), JSON.stringify(now) ?? "gone");
  if (type === "array" && before.length !== now.length) return loss(`${before.length} long`, `${now.length} long`);
  const below = (key) => (type === "array" ? `${path}[${key}]` : path ? `${path}.${key}` : key);
  return Object.keys(before).flatMap((key) => losses(before[key], now[key], below(key)));
}
