"""One task in four languages: mend `add`, which has a test, and write `twice`, which has none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wording:
    name: str
    task: str
    sentence: str  # A whole sentence of the task.
    fragment: str  # A part of that sentence.
    invented: str  # A sentence that the person never wrote.
    keep_working: str  # The task where `add` is right from the start.
    boundary: str  # A section that puts db/ out of bounds.


ENGLISH = Wording(
    "English",
    task="Make add return the sum. Provide a function twice, which doubles a number.",
    sentence="Make add return the sum.",
    fragment="return the sum",
    invented="Make add return the difference.",
    keep_working="Provide a function twice, which doubles a number. All else must keep working.",
    boundary="## Boundaries\n- Do not change db/",
)
CHINESE = Wording(
    "Chinese",
    task="让 add 返回两数之和。再提供一个把数字翻倍的函数 twice。",
    sentence="让 add 返回两数之和。",
    fragment="返回两数之和",
    invented="让 add 返回两数之差。",
    keep_working="提供一个把数字翻倍的函数 twice。其他功能必须照常工作。",
    boundary="## 边界\n1. 不要修改 db/ 目录",
)
JAPANESE = Wording(
    "Japanese",
    task="add が和を返すようにしてください。数を二倍にする関数 twice も用意してください。",
    sentence="add が和を返すようにしてください。",
    fragment="和を返す",
    invented="add が差を返すようにしてください。",
    keep_working="数を二倍にする関数 twice を用意してください。他の動作は変えないでください。",
    boundary="## 制約\n- db/ は変更しないでください",
)
GERMAN = Wording(
    "German",
    task="Die Funktion add soll die Summe liefern. Eine neue Funktion twice soll verdoppeln.",
    sentence="Die Funktion add soll die Summe liefern.",
    fragment="die Summe liefern",
    invented="Die Funktion add soll die Differenz liefern.",
    keep_working="Eine neue Funktion twice soll verdoppeln. Alles andere muss weiter laufen.",
    boundary="## Grenzen\n- db/ darf nicht geändert werden",
)
