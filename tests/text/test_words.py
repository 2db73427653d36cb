"""The shortcuts in `text.words` give what the long way gives."""

import snowballstemmer
from snowballstemmer.english_stemmer import EnglishStemmer

from memory_core.text.words import phrases, stem


def test_a_word_with_any_of_snowballs_endings_is_stemmed_as_snowball_does():
    tables = [table for name, table in vars(EnglishStemmer).items() if name.startswith("a_")]
    endings = {among.s for table in tables for among in table} | set("abcdefghijklmnopqrstuvwxyz7")
    assert "ization" in endings
    snowball = snowballstemmer.stemmer("english")
    for start in ("", "y", "hop", "generat", "controll", "organiz", "ab12", "café"):
        for ending in endings:
            assert stem(start + ending) == snowball.stemWord(start + ending)


def test_ascii_text_has_the_same_phrases_as_beside_another_script():
    text = "My ORDER_id is Ab-12, and Tom's trains were running\nlate."
    assert phrases(text) == phrases(f"{text} …")
    assert phrases(text)[0] == ["order", "id"]
