const files = {
  "pytest.ini": "[pytest]\npythonpath = .\n",
  "prose/__init__.py": "",
  "prose/words.py": `import re
import unicodedata

SMALL_WORDS = {"a", "an", "and", "of", "the", "to"}


def words_in(text):
    """The words of a text, without their accents."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.findall(r"[A-Za-z0-9]+", plain)


def initials(name):
    """The first letter of each part of a name."""
    return "".join(part[0].upper() for part in name.split())
`,
  "prose/titles.py": `from .words import SMALL_WORDS, words_in


def slug(title, limit=40):
    """A title as part of an address, cut at a word."""
    kept = []
    for word in words_in(title):
        if len("-".join(kept + [word])) > limit:
            break
        kept.append(word.lower())
    return "-".join(kept)


def title_case(text):
    """Capitals for all words but the small ones inside."""
    parts = text.lower().split()
    return " ".join(
        word if index > 0 and word in SMALL_WORDS else word.capitalize()
        for index, word in enumerate(parts)
    )
`,
  "tests/test_prose.py": `import pytest

from prose.titles import slug, title_case
from prose.words import initials


@pytest.mark.parametrize("word", ["one", "two", "red", "blue", "night", "keep", "x1", "2024"])
@pytest.mark.parametrize("mark", ["", "!", "?"])
def test_slug_of_one_word(word, mark):
    assert slug(word.upper() + mark) == word


def test_slug_may_reach_its_limit():
    assert slug("Café au lait", limit=7) == "cafe-au"


def test_title_keeps_small_words_small():
    assert title_case("the lord of the rings") == "The Lord of the Rings"


def test_initials_ignore_extra_spaces():
    assert initials("ada  king lovelace") == "AKL"
`,
};

export const python = {
  files,
  test: "pytest -v",
  testOne: "pytest -q tests/test_prose.py",
  bugs: [
    { edits: [["prose/words.py", "name.split())", 'name.split(" "))']] },
    { edits: [["prose/words.py", '"and", "of", "the"', '"and", "the"']] },
    { edits: [["prose/titles.py", "> limit:", ">= limit:"]], hasCommit: true },
  ],
};
