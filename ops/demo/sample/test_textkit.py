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
