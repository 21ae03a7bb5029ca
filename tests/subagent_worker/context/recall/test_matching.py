"""What a query finds, in which order, and what is shown of it."""

import unicodedata

import pytest

from events import vocabulary as v
from events.store.blobs import Blobs
from events.text import Text
from subagent_worker.context.recall.excerpts import excerpt
from subagent_worker.context.recall.ranking import rank
from subagent_worker.context.recall.segment import Segment
from subagent_worker.context.recall.terms import MOST_TERMS, sentences, terms_of

TEXTS = {
    "address": "配送先住所は必須にした",
    "place": "保存する場所を変えたのは昨日です",
    "key": "暗号の鍵を毎月交換する",
    "latin": "セッションはRedisに保存し、TTLは900秒",
    "wide": "ＡＰＩの版は４２です",
    "narrow": "ﾃﾞｰﾀﾍﾞｰｽを再起動",
    "hiragana": "おすすめの欄を消した",
    "rare": "𠮷田さんが承認",
    "chinese": "日志文件每周压缩一次，然后删除。",  # noqa: RUF001
    "korean": "비밀번호는 서버에서 검사한다",
    "syllable": "기본 값을 바꿨다",
    "thai": "ต้องกรอกที่อยู่ก่อนสั่งซื้อน้ำ",
    "other thai": "ทีมทดสอบระบบแล้ว",
    "lao": "ລະຫັດຜ່ານໝົດອາຍຸ",
    "khmer": "ពាក្យសម្ងាត់ផុតកំណត់",
    "burmese": "စကားဝှက်ပြောင်းပါ",
    "hindi": "किताब मेज़ पर है",
    "other hindi": "कुतुब मीनार",
    "german": "Die Größe des Cafés",
    "english": "⚠️Retried uploads in src/net/http_client.py of Acme™",
    "scattered": "The net of src is a py client for http",
    "binary": "before\0after",
}


def ranked(query, *groups):
    """The texts that are found, best first. Each group of texts is a segment."""
    texts, segments = [], []
    for group in groups:
        events = [v.Said(Text(text)) for text in group]
        entries = [v.Entry(n, 0, None, event) for n, event in enumerate(events, len(texts) + 1)]
        segments.append(segment := Segment())
        segment.add(entries, Blobs(None), frozenset())
        texts += group
    return [texts[hit.position - 1] for hit, _ in rank(segments, terms_of(query))]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("住所", "address"),
        ("配", "address"),
        ("鍵", "key"),
        ("秒", "latin"),
        ("redis", "latin"),
        ("ＴＴＬ", "latin"),  # noqa: RUF001
        ("900", "latin"),
        ("api 42", "wide"),
        ("データベース", "narrow"),
        ("おすすめ", "hiragana"),
        ("𠮷田", "rare"),
        ("压缩", "chinese"),
        ("删", "chinese"),
        ("번호", "korean"),
        (unicodedata.normalize("NFD", "서버"), "korean"),
        ("값", "syllable"),
        ("ที่อยู่", "thai"),
        ("น้ำ", "thai"),
        ("ຜ່ານ", "lao"),
        ("សម្ងាត់", "khmer"),
        ("ဝှက်", "burmese"),
        ("किताब", "hindi"),
        ("GRÖSSE", "german"),
        ("cafe", "german"),
        ("retry", "english"),
        ("acme", "english"),
        ("net/http_client.py", "english"),
        ("after", "binary"),
    ],
)
def test_a_word_finds_only_the_text_that_has_it(query, name):
    assert ranked(query, TEXTS.values()) == [TEXTS[name]]


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("住所を必須にしたのはなぜですか？", "address"),  # noqa: RUF001
        ("鍵はどうするのですか", "key"),
        ("RedisのTTLは何秒", "latin"),
        ("日志多久压缩一次？", "chinese"),  # noqa: RUF001
        ("비밀번호를 어디서 검사하나요?", "korean"),
        ("값은 얼마인가", "syllable"),
        ("ต้องกรอกที่อยู่ไหม", "thai"),
        ("What did we do about the uploads?", "english"),
    ],
)
def test_a_whole_question_finds_its_answer_first(question, name):
    assert ranked(question, TEXTS.values())[0] == TEXTS[name]


@pytest.mark.parametrize(
    "query",
    ["", " ", "。", '"', "*", "-", "_", "\u0301", "\u0e48", "\0", "\ud800", "NEAR(x y)", "x:"],
)
def test_a_query_without_a_known_word_finds_nothing(query):
    assert ranked(query, TEXTS.values()) == []


def test_stop_words_count_only_when_there_are_no_others():
    assert ranked("the", ["the end", "cats"]) == ["the end"]
    assert ranked("the cats", ["the end", "cats"]) == ["cats"]


def test_a_very_long_query_is_cut():
    assert len(terms_of("".join(map(chr, range(0x4E00, 0x6000))))) == MOST_TERMS


def test_a_word_ranks_above_its_parts_in_other_words():
    whole, parts = "東京都の倉庫は来月から使えるようになる", "東京と京都"
    assert ranked("東京都", [whole, parts, "a", "b", "c"]) == [whole, parts]


def test_words_in_one_sentence_rank_above_the_same_words_in_two():
    together, apart = "色々あった。請求の上限は七回までと決めた。", "請求は請求。上限は上限。"
    assert ranked("請求 上限", [together, apart]) == [together, apart]


def test_a_word_that_is_rare_in_the_run_counts_most_even_where_it_is_common():
    subject = ["kiwi one", "kiwi two", "kiwi three"]
    elsewhere = [[f"plum {n}", "fig tree", "pear tree"] for n in range(9)]
    assert set(ranked("kiwi plum", subject, *elsewhere)[:3]) == set(subject)


@pytest.mark.parametrize(
    "parts",
    [
        ["一つ。", "二つ！", "三つ？", "四つ｡", "五つ"],  # noqa: RUF001
        ["版は３．５だ．", "次"],  # noqa: RUF001
        ["끝났다.", "다음은 app.py다"],
        ["पहला।", "दूसरा"],
    ],
)
def test_a_sentence_can_end_without_a_space(parts):
    assert sentences("".join(parts)) == parts


@pytest.mark.parametrize(
    ("filler", "match", "query"),
    [
        ("何も変えていない", "配送先住所は必須", "住所"),
        ("㈱ﾃﾞｰﾀ", "版はＡＰＩ４２だ", "api42"),
        ("ทดสอบแล้ว", "กรอกที่อยู่ก่อน", "ที่อยู่"),
        ("so it goes ", "We Retried it ", "retry"),
        ("an upload ", "kiwi upload ", "kiwi upload"),
    ],
)
def test_an_excerpt_is_the_original_text_around_the_match_wherever_that_is(filler, match, query):
    for before in range(41):
        text = filler * before + match + filler * (40 - before)
        shown = excerpt(text, terms_of(query), 90)
        assert match.strip() in shown and shown.strip("…") in text and len(shown) <= 90


def test_a_short_text_is_shown_whole_on_one_line():
    assert excerpt("住所は\n  必須", terms_of("住所"), 90) == "住所は 必須"
