const PLAIN = [1, 2, 5, 10, 15, 20, 30, 45].flatMap((count) => [
  `#[test]\nfn reads_${count}_seconds() {\n    assert_eq!(parse("${count}s"), Some(${count}));\n}\n`,
  `#[test]\nfn writes_${count}_minutes() {\n    assert_eq!(format(${count * 60}), "${count}m");\n}\n`,
]);

const files = {
  ".gitignore": "target\nCargo.lock\n",
  "Cargo.toml": '[package]\nname = "periods"\nversion = "0.1.0"\nedition = "2021"\n',
  "src/units.rs": `pub const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

pub fn seconds_in(unit: char) -> Option<u64> {
    let wanted = unit.to_ascii_lowercase();
    UNITS.iter().find(|(name, _)| *name == wanted).map(|(_, size)| *size)
}
`,
  "src/lib.rs": `mod units;
use units::{seconds_in, UNITS};

/// Reads a period such as 1h30m, as seconds.
pub fn parse(text: &str) -> Option<u64> {
    let (mut total, mut digits) = (0u64, String::new());
    for letter in text.chars() {
        if letter.is_ascii_digit() {
            digits.push(letter);
            continue;
        }
        let count: u64 = digits.parse().ok()?;
        total += count * seconds_in(letter)?;
        digits.clear();
    }
    digits.is_empty().then_some(total)
}

/// Writes seconds in the largest units that fit.
pub fn format(mut seconds: u64) -> String {
    let mut text = String::new();
    for (name, size) in UNITS {
        if seconds >= size {
            text += &format!("{}{}", seconds / size, name);
            seconds %= size;
        }
    }
    text
}
`,
  "tests/periods.rs": `use periods::{format, parse};

${PLAIN.join("\n")}
#[test]
fn refuses_a_unit_without_a_count() {
    assert_eq!(parse("h"), None);
}

#[test]
fn reads_capitals() {
    assert_eq!(parse("2H"), Some(7200));
}

#[test]
fn adds_the_parts() {
    assert_eq!(parse("1h30m"), Some(5400));
}
`,
};

export const rust = {
  files,
  test: "cargo test --offline --no-fail-fast",
  testOne: "cargo test --offline -q",
  bugs: [
    { edits: [["src/lib.rs", "digits.parse().ok()?;", "digits.parse().unwrap();"]] },
    { edits: [["src/units.rs", "= unit.to_ascii_lowercase();", "= unit;"]] },
    { edits: [["src/lib.rs", "total += count", "total = count"]], hasCommit: true },
  ],
};
