import unittest


class Slugs(unittest.TestCase):
    def test_punctuation_and_accents_go(self):
        from slug import slugify

        self.assertEqual(slugify("  Crème brûlée, again!  "), "creme-brulee-again")


class Reading(unittest.TestCase):
    def test_minutes_round_up(self):
        from reading import reading_minutes

        self.assertEqual(reading_minutes("word " * 201), 2)
        self.assertEqual(reading_minutes(""), 0)


class WordCounts(unittest.TestCase):
    def test_a_dash_is_no_word(self):
        from words import count_words

        self.assertEqual(count_words("Wait - what?"), 2)
