interface ChipsProps {
  label: string;
  options: readonly string[];
  chosen: string;
  countOf?: (option: string) => number;
  onChoose(option: string): void;
}

/** One choice out of a few. */
export function Chips({ label, options, chosen, countOf, onChoose }: ChipsProps) {
  return (
    <fieldset class="chips" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === chosen} onClick={() => onChoose(option)}>
          {option} {countOf && <span>{countOf(option)}</span>}
        </button>
      ))}
    </fieldset>
  );
}
