import { quoted } from "#shared/base/problem.js";
import { closest } from "#shared/base/suggest.js";
import * as field from "./fields.js";

export function machineZone(): string {
  return knownZone(new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC") ?? "UTC";
}

export const timezone = field.text.transform((typed, context) => {
  const wanted = typed.replaceAll(" ", "_");
  // Most abbreviations mislead: to the runtime BST is Bangladesh, and EST has no summer time.
  const zone = /^([a-z]+\/.+|utc|gmt|cet|eet|wet)$/i.test(wanted) ? knownZone(wanted) : undefined;
  if (zone) return zone;
  const zones = Intl.supportedValuesOf("timeZone");
  const city = closest(cityOf(wanted), zones.map(cityOf));
  const near = wanted.length > 3 ? zones.find((each) => cityOf(each) === city) : undefined;
  const fix = near ? `Did you mean "${near}"?` : 'Use an IANA name, such as "Europe/Oslo" or "UTC".';
  return field.refuse(context, `${quoted(typed)} is not a time zone. ${fix}`);
});

function knownZone(name: string): string | undefined {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    // The runtime may answer with an older alias, as Asia/Calcutta for Asia/Kolkata.
    return timeZone.toLowerCase() === name.toLowerCase() ? timeZone : name;
  } catch {
    return undefined;
  }
}

function cityOf(zone: string): string {
  return zone.slice(zone.lastIndexOf("/") + 1);
}
