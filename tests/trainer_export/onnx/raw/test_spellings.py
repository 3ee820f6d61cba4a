from trainer_export.onnx.raw.spellings import with_variants


def test_a_word_is_known_in_the_usual_letter_cases():
    spellings = ["new York", "new york", "NEW YORK", "New York", "New york"]
    assert with_variants({"new York": 2}) == dict.fromkeys(spellings, 2)


def test_words_that_differ_only_in_case_get_no_more_spellings():
    assert with_variants({"ab": 2, "AB": 3}) == {"ab": 2, "AB": 3}


def test_a_capital_that_is_another_letter_s_is_left_out():
    dotless = "\N{LATIN SMALL LETTER DOTLESS I}"
    assert with_variants({dotless: 2}) == {dotless: 2}
